"""With our signal, the unit of a game's rewards changes nothing but the charts."""

import sys
from functools import partial

import numpy as np
import pytest
from training import create_behavior_config, train

RETURN = "Environment/Cumulative Reward"
ROOM = ["--env", "gym:benchmarks.tasks:Room-v0", "--num-areas", 4, "--env-args", "side=2"]
HYPERPARAMETERS = {
    "fast_ppo": {"batch_size": 256, "buffer_size": 1024, "num_epoch": 4, "layer_gain": 2}
    | {"learning_rate": 0.002, "learning_rate_schedule": "constant"},
    "replay_ac": {"batch_size": 128, "buffer_init_steps": 2048, "replay_ratio": 8},
}


@pytest.mark.parametrize("trainer", ["ppo", "fast_ppo", "sac", "poca"])
def test_the_same_policy_is_learned_and_the_charts_keep_the_games_unit(tmp_path, trainer):
    factor = 2.0**66  # Near 1e20, and a power of two, which adds no rounding.
    small, huge = (
        train(tmp_path, create_behavior_config(trainer), *ROOM, f"prize={prize:.1f}", name=name)
        for name, prize in (("small", 1), ("huge", factor))
    )
    for name, weights in small.load_checkpoint()["Policy"].items():
        np.testing.assert_allclose(huge.load_checkpoint()["Policy"][name], weights, atol=1e-4)
    for run, prize in ((small, 1), (huge, factor)):
        curves = run.read_curves()
        assert curves["RC-GVF/Reward Unit"][-1] == prize
        assert curves["Policy/Extrinsic Reward"][-1] == pytest.approx(prize, rel=0.1)


def train_case(
    tmp_path, shared, game, steps, *arguments, signals=("extrinsic", "rc_gvf"), trainer="fast_ppo"
):
    """Train one of the reference games, with the fade of a much longer run."""
    config = create_behavior_config(
        trainer,
        {name: {"fade": False} if name == "rc_gvf" else {} for name in signals},
        max_steps=steps,
        summary_freq=2000,
        time_horizon=64,
        hyperparameters=HYPERPARAMETERS[trainer],
        network_settings={"hidden_units": 64, "normalize": True},
    )
    prepare = partial(add_import_path, str(shared / "cases"))
    env = ["--env", f"gym:reward_cases:{game}-v0", "--num-areas", 32]
    return train(tmp_path, config, *env, *arguments, prepare=prepare).read_curves()


def add_import_path(path):
    sys.path.append(path)


def test_penalties_are_still_avoided_after_the_signal_is_turned_on(tmp_path, shared):
    train_case(tmp_path, shared, "Avoid", 8000, signals=["extrinsic"])
    curves = train_case(tmp_path, shared, "Avoid", 24_000, "--resume")
    assert np.mean(curves[RETURN][-3:]) > -1  # Seeking the penalized area returns below -10.


def test_one_outlier_reward_does_not_stop_learning(tmp_path, shared):
    curves = train_case(tmp_path, shared, "Hold", 10_000, "--env-args", "outlier=1000")
    assert max(curves[RETURN]) > 5 and curves[RETURN][-1] > 0.85
    assert max(curves["RC-GVF/Reward Unit"]) < 1


@pytest.mark.parametrize("trainer, first_steps", [("fast_ppo", 2000), ("replay_ac", 4000)])
def test_learning_continues_after_a_resume_with_smaller_rewards(
    tmp_path, shared, trainer, first_steps
):
    train_case(tmp_path, shared, "Hold1000", first_steps, trainer=trainer)
    curves = train_case(tmp_path, shared, "Hold", 12_000, "--resume", trainer=trainer)
    units = curves["RC-GVF/Reward Unit"]
    assert units[0] > 500 and units[-1] < 1 and curves[RETURN][-1] > 0.85
