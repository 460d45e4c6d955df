"""The trainer controller gives every policy an `AgentManager`, which works agent by agent."""

from collections.abc import Callable
from typing import Any

from mlagents.trainers import trainer_controller

from mlagents_rcgvf.compat import wrap
from mlagents_rcgvf.trainers.common.collector import Collector
from mlagents_rcgvf.trainers.common.policy import SegmentPolicy


def install() -> None:
    parameters = "policy behavior_id stats_reporter max_trajectory_length threaded"
    wrap(trainer_controller, "AgentManager", parameters, _create_manager)


def _create_manager(original: Callable, policy: Any, *args: Any, **kwargs: Any) -> Any:
    manager_class = Collector if isinstance(policy, SegmentPolicy) else original
    return manager_class(policy, *args, **kwargs)
