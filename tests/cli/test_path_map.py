"""`rcgvf play` on a game that has neither a camera nor a renderer."""

import shutil

import numpy as np
import pytest
from PIL import Image
from studies import call_main
from training import create_behavior_config, train

from mlagents_rcgvf.cli.play import command, path_map


@pytest.fixture(scope="module")
def room_run(tmp_path_factory):
    signals = {"extrinsic": {}, "rc_gvf": {"map_axes": ["body:0", "body:1"]}}
    sizes = {"batch_size": 512, "buffer_size": 1024}
    config = create_behavior_config(
        "fast_ppo", signals, max_steps=5500, summary_freq=2000, hyperparameters=sizes
    )
    directory = tmp_path_factory.mktemp("room")
    return train(directory, config, "--env", "gym:troubled_game:Room-v0").directory


def test_path_follows_the_observed_position(room_run, monkeypatch):
    recorded = []

    def create_clips(directory, spec, bonus, episodes):
        clips = path_map.create_map_clips(directory, spec, bonus, episodes)
        recorded.extend(zip(episodes, clips))
        return clips

    monkeypatch.setattr(command, "create_map_clips", create_clips)
    assert call_main("play", room_run, "--episodes", 4) == 0
    episode, clip = recorded[0]
    x, y = np.array([obs[0][:2] for obs in episode.obs]).T * 8 / 7  # The room has 8 x 8 cells.
    expected_pixels = path_map.PADDING + np.column_stack([x, 1 - y]) * path_map.PLOT_SIZE
    assert x.any() and y.any()
    assert clip.positions * path_map.IMAGE_SIZE == pytest.approx(expected_pixels, abs=0.01)
    with Image.open(room_run / "play.gif") as gif:
        assert gif.n_frames > len(episode.rewards)


@pytest.mark.parametrize("content, reason", [(None, "has no map"), (b"damaged", "is corrupt")])
def test_scores_are_printed_without_a_map(room_run, tmp_path, capsys, content, reason):
    run = shutil.copytree(room_run, tmp_path / "run")
    (run / "Gym/diagnosis.npz").unlink()
    if content:
        (run / "Gym/diagnosis.npz").write_bytes(content)
    assert call_main("play", run, "--episodes", 4) == 0
    output, errors = capsys.readouterr()
    assert "Gym, 4 episodes" in output and "No GIF" in errors and reason in errors
