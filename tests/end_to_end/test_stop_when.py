import re

import pytest
import yaml
from studies import call_main, read_report_csv, write_config
from training import create_behavior_config, create_player_arguments, train

from mlagents_rcgvf.cli.compare.progress import STOPPED
from mlagents_rcgvf.cli.options import parse_options
from mlagents_rcgvf.errors import UserError
from mlagents_rcgvf.metrics.targets import Target
from mlagents_rcgvf.settings.stopping import get_stop_settings

LOCK = "--env", "builtin:lock", "--num-areas", 16, "--env-args", "horizon=2", "actions=2"
STOP_MESSAGE = "so stop_when ends the run"


def test_run_ends_with_a_model_that_meets_the_win_rate(tmp_path, capsys):
    settings = create_behavior_config(
        "fast_ppo",
        max_steps=10**6,
        summary_freq=500,
        hyperparameters={"batch_size": 128, "buffer_size": 256, "learning_rate": 0.01},
        stop_when={"win_rate": 0.8, "hold_steps": 1000},
    )
    run = train(tmp_path, settings, *LOCK)
    win_rates = run.read_curves()["Lock/Success"]
    assert win_rates[-4] < 0.8 <= min(win_rates[-3:]) and STOP_MESSAGE in run.output
    assert call_main("play", run.directory, "--episodes", 200, "--no-gif") == 0
    assert float(re.search(r"success +([\d.]+)%", capsys.readouterr().out)[1]) >= 80


def test_stock_threaded_trainer_stops_on_its_return(tmp_path):
    stop_when = {"mean_return": -100, "hold_steps": 100}
    settings = create_behavior_config(
        "ppo", ["extrinsic"], max_steps=10**6, threaded=True, stop_when=stop_when
    )
    run = train(tmp_path, settings, *create_player_arguments(tmp_path, length=1))
    assert STOP_MESSAGE in run.output and 200 <= run.get_step() < 1000
    assert (run.directory / "Walker.onnx").exists()


def test_missing_success_statistic_gets_one_warning(tmp_path):
    settings = create_behavior_config(
        "fast_ppo", ["extrinsic"], max_steps=4000, stop_when={"win_rate": 0.5}
    )
    settings["hyperparameters"] = {"batch_size": 1024, "buffer_size": 8192}
    run = train(tmp_path, settings, "--env", "gym:CartPole-v1")
    assert run.output.count("the game reports no wins") == 1 and run.get_step() >= 4000


def test_compare_accepts_a_run_that_stop_when_ended(tmp_path):
    stop_when = {"mean_return": -100, "hold_steps": 0}
    config = write_config(tmp_path / "a.yaml", max_steps=10**6, stop_when=stop_when)
    assert call_main("compare", config, "--out", tmp_path / "out", "--seeds", 1) == 0
    (row,) = read_report_csv(tmp_path / "out")
    assert (row["status"], row["steps"]) == (STOPPED, "200")


def test_setting_is_inherited_and_survives_the_saved_config():
    config = yaml.safe_load("""
        default_settings: {stop_when: {win_rate: 0.9}}
        behaviors:
          Inherits: {max_steps: 5}
          Changes: {stop_when: {hold_steps: 7}}
          Replaces: {stop_when: {win_rate: null, mean_return: 0}}
          Disables: {stop_when: null}
    """)
    for _ in range(2):
        options = parse_options(config)
        names = "Inherits", "Changes", "Replaces", "Unlisted", "Disables"
        *enabled, disabled = (get_stop_settings(options.behaviors[name]) for name in names)
        wins = Target(0.9, is_win_rate=True)
        assert [(settings.target, settings.hold_steps) for settings in enabled] == [
            (wins, 20_000),
            (wins, 7),
            (Target(0), 20_000),
            (wins, 20_000),
        ]
        assert disabled is None
        config = yaml.safe_load(yaml.safe_dump(options.as_dict()))


def test_config_without_the_setting_is_saved_without_it():
    options = parse_options({"default_settings": {"max_steps": 5}})
    assert "stop_when" not in options.as_dict()["default_settings"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("stop_when: {win_rate: 90}", r"A\.stop_when\.win_rate must be a number from 0.01 to 1"),
        ("stop_when: {winrate: 1}", "Did you mean 'win_rate'"),
        ("stop_when: {win_rate: 1, hold_step: 5}", "Did you mean 'hold_steps'"),
        ("stop_when: {hold_steps: 5}", "needs win_rate or mean_return"),
        ("stop_when: {win_rate: 1, mean_return: 1}", "only one of"),
        ("stop_when: 0.9", "must hold indented"),
        ("stop_when: {win_rate: 1}, self_play: {}", "cannot be used with self_play"),
    ],
)
def test_invalid_setting_is_rejected(settings, message):
    with pytest.raises(UserError, match=message):
        parse_options(yaml.safe_load(f"behaviors: {{A: {{{settings}}}}}"))
