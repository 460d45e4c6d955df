"""The signal finds what plain PPO does not, and leaves the agent playing for the game's reward."""

from statistics import median

import pytest
import yaml
from training import TESTS, train

MEMORY = {"hidden_units": 64, "memory": {"memory_size": 32, "sequence_length": 8}}


def learn(directory, signals, steps, *arguments, task="Room", seed=1, **changes):
    """The run's curves."""
    config = yaml.safe_load((TESTS.parent / "benchmarks/small_tasks.yaml").read_text())
    settings = config["default_settings"]
    settings["reward_signals"] |= signals
    settings |= {"max_steps": steps, **changes}
    env = ["--env", f"gym:benchmarks.tasks:{task}-v0", "--env-args", *arguments]
    name = f"run-{len(list(directory.glob('*.log')))}"
    return train(directory, config, "--seed", seed, *env, name=name).read_curves()


def wins(*arguments, **options):
    return learn(*arguments, **options)["Gym/Success"][-1]


@pytest.mark.parametrize("signals, low, high", [({}, 0, 0.1), ({"rc_gvf": {}}, 0.8, 1)])
def test_the_signal_finds_a_goal_that_plain_ppo_does_not(tmp_path, signals, low, high):
    """On most seeds: plain PPO can be lucky, and a run with the signal can be unlucky."""
    scores = [wins(tmp_path, signals, 26_000, "side=20", seed=seed) for seed in (1, 2, 3)]
    assert low <= median(scores) <= high


@pytest.mark.parametrize("room", ["noise=16", "prize=0.01"])
def test_neither_noise_nor_a_tiny_prize_stops_it(tmp_path, room):
    """In the room that plain PPO does not cross."""
    assert wins(tmp_path, {"rc_gvf": {}}, 40_000, "side=20", room) > 0.8


@pytest.mark.parametrize("room, steps", [("side=5", 8000), ("lava=true", 30_000)])
def test_the_default_does_no_harm_where_an_unscaled_bonus_does(tmp_path, room, steps):
    overdone = {"strength": 10, "scale_bonus": False, "episodic": False, "fade": False}
    default, strong = (learn(tmp_path, {"rc_gvf": block}, steps, room) for block in ({}, overdone))
    assert default["Gym/Success"][-1] > 0.8
    length = "Environment/Episode Length"
    assert strong[length][-1] > 1.5 * default[length][-1]


def test_a_policy_with_memory_recalls_a_cue_unless_the_bonus_drowns_the_reward(tmp_path):
    default, drowned = (
        wins(tmp_path, {"rc_gvf": block}, 14_000, task="Recall", network_settings=MEMORY)
        for block in ({}, {"strength": 1000, "fade": False})
    )
    assert default > 0.9 and drowned < 0.7
