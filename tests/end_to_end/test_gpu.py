"""ML-Agents trains on a GPU wherever it finds one, so tensors must keep to their devices."""

import mock_gpu
import pytest
import torch
from scripted_game import SENSORS
from training import MEMORY, assert_trained, create_behavior_config, create_player_arguments, train

from mlagents_rcgvf.diagnosis import coverage_tracker

GAME = {"sensors": list(SENSORS), "continuous": 2, "branches": [3, 2], "mortal": True}
STOCK = [pytest.param(name, marks=pytest.mark.slow) for name in ("ppo", "sac", "poca")]


def prepare():
    mock_gpu.install()
    coverage_tracker.FIT_STEP_COUNT = 50


def test_the_mock_refuses_what_cuda_refuses():
    with mock_gpu.MockGPU():
        cpu = torch.ones(3)
        gpu = cpu.to("cuda")
        assert (gpu * torch.tensor(2.0))[cpu.long()].cpu().numpy().tolist() == [2, 2, 2]
        with pytest.raises(RuntimeError, match="both"):
            gpu + cpu
        with pytest.raises(RuntimeError, match="both"):
            cpu[gpu.long()]
        with pytest.raises(TypeError, match="numpy"):
            gpu.exp().numpy()


@pytest.mark.parametrize("trainer", ["fast_ppo", "replay_ac", *STOCK])
def test_training_and_resuming(tmp_path, trainer):
    for steps, flags in (600, []), (900, ["--resume"]):
        config = create_behavior_config(
            trainer, max_steps=steps, threaded=bool(flags), network_settings=MEMORY
        )
        game = create_player_arguments(tmp_path, **GAME)
        run = train(tmp_path, config, "--torch-device", "cuda", *flags, *game, prepare=prepare)
    assert_trained(run)
    assert run.get_step() >= 900 and run.read_curves()["RC-GVF/Coverage"][-1] > 1
