import sys

import pytest
from training import create_behavior_config, create_player_arguments, train


def print_as_on_windows():
    sys.stdout.reconfigure(encoding="cp1252", errors="strict")


@pytest.mark.parametrize("trainer", ["ppo", "fast_ppo"])
def test_a_name_that_the_output_cannot_encode_is_escaped(tmp_path, trainer):
    config = {"behaviors": {"迷路": create_behavior_config(trainer, ["extrinsic"], max_steps=120)}}
    game = create_player_arguments(tmp_path, behaviors=["迷路?team=0"])
    run = train(tmp_path, config, *game, prepare=print_as_on_windows)
    assert r"\u8ff7\u8def. Step: 100" in run.output and "Traceback" not in run.output
    assert "Unity Technologies" in run.output and (run.directory / "迷路.onnx").exists()
