"""Exports the explorer of a `replay_ac` run to a temporary file, so that `play` can show it."""

import tempfile
from pathlib import Path

from mlagents.trainers.policy.torch_policy import TorchPolicy
from mlagents.trainers.settings import NetworkSettings
from mlagents.trainers.torch_entities.model_serialization import ModelSerializer
from mlagents.trainers.torch_entities.networks import SimpleActor
from mlagents_envs.base_env import BehaviorSpec

from mlagents_rcgvf.checkpoints.compatibility import describe_difference
from mlagents_rcgvf.checkpoints.saver import load_checkpoint
from mlagents_rcgvf.cli.play.exported import ExportedPolicy
from mlagents_rcgvf.errors import UserError
from mlagents_rcgvf.trainers.replay.policy import EXPLORER_MODULE


def load_explorer(
    checkpoint: Path, settings: NetworkSettings, spec: BehaviorSpec, seed: int, deterministic: bool
) -> ExportedPolicy:
    if (weights := load_checkpoint(checkpoint).get(EXPLORER_MODULE)) is None:
        raise UserError(f"{checkpoint} has no explorer. Only replay_ac trains one.")
    policy = TorchPolicy(seed, spec, settings, SimpleActor, {})
    if difference := describe_difference(weights, policy.actor.state_dict()):
        raise UserError(f"{checkpoint} does not fit this environment: {difference}. Check --env.")
    policy.actor.load_state_dict(weights, strict=False)
    with tempfile.TemporaryDirectory() as directory:
        ModelSerializer(policy).export_policy_model(str(Path(directory, "explorer")))
        return ExportedPolicy(Path(directory, "explorer.onnx"), spec, seed, deterministic)
