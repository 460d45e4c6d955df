import json
import re
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import MagicMock

import numpy as np
import pytest
import yaml
from mlagents_envs.base_env import ActionTuple
from studies import call_main, get_error_line
from training import LOCK, create_behavior_config, train, write_player_script

from mlagents_rcgvf.cli.play import evaluation, scores
from mlagents_rcgvf.cli.play.episodes import Episode
from mlagents_rcgvf.cli.play.selection import Candidate, print_results


def write_run(directory, env_path, *models):
    for name in models:
        (directory / name).touch()
    config = {
        "env_settings": {"env_path": env_path, "num_areas": 2},
        "default_settings": create_behavior_config(),
    }
    (directory / "configuration.yaml").write_text(yaml.safe_dump(config))


def replace_policies(monkeypatch, choose_action, starts=None):
    """Each model repeats one action. `starts` collects the first observation of each episode."""

    def create_policy(path, spec, seed, deterministic):
        running, action = set(), choose_action(path.name, deterministic)

        def act(steps):
            for agent in set(steps) - running if starts is not None else ():
                starts.setdefault((path.name, deterministic), set()).add(tuple(steps[agent].obs[0]))
            running.update(steps)
            return ActionTuple(discrete=np.full((len(steps), 1), action))

        return SimpleNamespace(act=act, forget=lambda agent: None)

    monkeypatch.setattr(evaluation, "ExportedPolicy", MagicMock(side_effect=create_policy))


def test_all_candidates_start_from_the_same_distinct_states(tmp_path, monkeypatch, capsys):
    write_run(tmp_path, "gym:CartPole-v1", "Gym.onnx", "Gym-best.onnx")
    starts = {}
    replace_policies(monkeypatch, lambda name, deterministic: int(deterministic), starts)
    assert call_main("select", tmp_path, "--episodes", 7, "--env", "gym:CartPole-v1") == 0
    first, *others = starts.values()
    assert len(first) == 7 and others == [first] * 3
    assert len(re.findall(r"\.onnx +\w+ +7 ", capsys.readouterr().out)) == 4


def test_each_behavior_of_a_build_gets_its_own_recommendation(tmp_path, monkeypatch, capsys):
    """Action 1 reaches the reward. B has no best model."""
    write_run(tmp_path, "game", "A.onnx", "A-best.onnx", "B.onnx")
    winners = [("A-best.onnx", True), ("B.onnx", False)]
    replace_policies(monkeypatch, lambda *candidate: int(candidate in winners))
    assert "rcgvf select" in get_error_line(capsys, "select", tmp_path)
    game = json.dumps({"behaviors": ["A?team=0", "B?team=0"]})
    env = ["--env", write_player_script(tmp_path), "--env-args", "--game", game]
    assert call_main("select", tmp_path, "--episodes", 4, *env) == 0
    output = capsys.readouterr().out
    assert f"Import {tmp_path / 'A-best.onnx'}, and tick Deterministic" in output
    assert f"Import {tmp_path / 'B.onnx'}, and do not tick Deterministic" in output
    assert output.count("B.onnx  ") == 2 and "just as good" not in output


def test_killed_run_is_evaluated_on_its_best_model(tmp_path, monkeypatch, capsys):
    write_run(tmp_path, "builtin:lock", "Lock-best.onnx")
    replace_policies(monkeypatch, lambda *_: 0)
    assert call_main("select", tmp_path, "--episodes", 1, "--seed", 0) == 0
    assert "Lock-best.onnx, and do not tick" in capsys.readouterr().out


def create_episodes(win_count, episode_return):
    return [
        Episode(total_reward=episode_return, ended=True, reported_success=i < win_count)
        for i in range(100)
    ]


@pytest.mark.parametrize(
    "sampled, deterministic, advice, is_close",
    [
        ((90, 1.0), (20, 5.0), "do not tick", False),
        ((80, 1.0), (82, 1.0), "tick", True),
        ((100, 0.5), (100, 0.9), "tick", False),
        ((100, 1.0), (100, 1.0), "do not tick", True),
    ],
)
def test_win_rate_decides_before_return(capsys, sampled, deterministic, advice, is_close):
    results = {
        Candidate(Path("A.onnx"), False): create_episodes(*sampled),
        Candidate(Path("A.onnx"), True): create_episodes(*deterministic),
    }
    print_results("A", results, 99)
    output = capsys.readouterr().out
    assert f"A.onnx, and {advice} Det" in output and ("just as good" in output) == is_close


def test_intervals_match_reference_values():
    assert scores.estimate_win_rate(create_episodes(80, 0)) == pytest.approx(
        (0.8, 0.7112, 0.8666), abs=1e-4
    )
    episodes = [
        Episode(total_reward=total) for total in (1, 2, 3)
    ]  # t = 4.303, standard error 0.577.
    assert scores.estimate_return(episodes) == pytest.approx((2, -0.484, 4.484), abs=1e-3)


def test_trained_run_is_evaluated_in_all_four_ways(tmp_path, capsys):
    run = train(tmp_path, create_behavior_config("fast_ppo", ["extrinsic"], max_steps=1500), *LOCK)
    assert call_main("select", run.directory, "--episodes", 8) == 0
    rows = re.findall(r"^(\S+\.onnx) +(\w+) +8 +[\d.]+% \(", capsys.readouterr().out, re.MULTILINE)
    models, modes = ("Lock.onnx", "Lock-best.onnx"), ("sampled", "deterministic")
    assert rows == [(model, mode) for model in models for mode in modes]
