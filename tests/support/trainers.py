"""Trainers and their collectors, driven directly on a scripted game."""

from types import SimpleNamespace

import numpy as np
import torch
from mlagents.plugins.trainer_type import register_trainer_plugins
from mlagents.trainers.action_info import ActionInfo
from mlagents.trainers.agent_processor import AgentManager
from mlagents.trainers.behavior_id_utils import BehaviorIdentifiers
from mlagents.trainers.settings import RunOptions, TrainerSettings
from mlagents.trainers.torch_entities.action_log_probs import LogProbsTuple
from mlagents_envs.base_env import ActionTuple
from mlagents_envs.communicator_objects.agent_info_pb2 import AgentInfoProto
from mlagents_envs.rpc_utils import steps_from_proto
from player import encode
from training import create_behavior_config

from mlagents_rcgvf.checkpoints.checkpointer import Checkpointer
from mlagents_rcgvf.checkpoints.run_directory import RunDirectory
from mlagents_rcgvf.trainers.common.collector import Collector
from mlagents_rcgvf.trainers.common.segment_trainer import SegmentTrainer

NAME = "Walker?team=0"
HYBRID = {"sensors": ["camera", "rays"], "continuous": 2, "branches": [3, 2], "masked": True}


def build(trainer_class, game, horizon, **changes):
    register_trainer_plugins()
    TrainerSettings.default_override = None  # Parsing another test's config sets it.
    config = create_behavior_config(
        trainer_class.get_trainer_name(),
        **{"signals": ["extrinsic", "rnd"], "max_steps": 10**6, "summary_freq": 10**9} | changes,
    )
    torch.manual_seed(0)
    trainer = trainer_class(
        "Walker", 1, TrainerSettings.structure(config, TrainerSettings), True, False, 0, ""
    )
    if issubclass(trainer_class, SegmentTrainer):
        Checkpointer(trainer, RunDirectory(RunOptions()), None)
    name = BehaviorIdentifiers.from_name_behavior_id(NAME)
    trainer.add_policy(name, trainer.create_policy(name, game.spec))
    manager_class = Collector if issubclass(trainer_class, SegmentTrainer) else AgentManager
    return trainer, manager_class(trainer.policy, NAME, trainer.stats_reporter, horizon, False)


def as_steps(game, reports):
    infos = [AgentInfoProto() for _ in reports[NAME]]
    for report, info in zip(reports[NAME], infos):
        encode(report, game.spec, info)
    return steps_from_proto(infos, game.spec)


def for_stock(action, spec):
    """Convert a `SegmentPolicy`'s decision to the stock policy's format."""
    if not action.agent_ids:
        return action
    arrays, split = action.outputs, [spec.action_spec.continuous_size]
    outputs = {
        "action": ActionTuple(arrays["continuous"], arrays["discrete"]),
        "log_probs": LogProbsTuple(*np.split(arrays["log_probs"], split, 1)),
    }
    return action._replace(outputs=outputs)


def play(game, steps, collector, stock_manager=None):
    """Run the collector's policy, pass each step to both managers, and return their segments."""
    managers = [collector, *filter(None, [stock_manager])]
    now, action = as_steps(game, game.reset()), ActionInfo.empty()
    for _ in range(steps):
        collector.add_experiences(*now, 0, action)
        if stock_manager:
            stock_manager.add_experiences(*now, 0, for_stock(action, game.spec))
        action = collector.policy.get_action(now[0])
        moves = [
            SimpleNamespace(continuous_actions=c, discrete_actions=d)
            for c, d in (
                zip(action.env_action.continuous, action.env_action.discrete)
                if action.agent_ids
                else ()
            )
        ]
        now = as_steps(game, game.step({NAME: moves}))
    queues = [manager.trajectory_queue for manager in managers]
    return [[queue.get_nowait() for _ in range(queue.qsize())] for queue in queues]
