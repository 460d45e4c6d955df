"""Rejects NaN and infinity from an environment before any network receives them."""

import numpy as np
from mlagents_envs.base_env import BehaviorSpec, DecisionSteps, TerminalSteps

from mlagents_rcgvf.errors import UserError


def require_finite(
    steps: tuple[DecisionSteps, TerminalSteps], behavior: str, spec: BehaviorSpec
) -> None:
    for agents in steps:
        if len(agents):
            for sensor, values in zip(spec.observation_specs, agents.obs):
                if not np.isfinite(values).all():
                    raise _create_error(f"Sensor '{sensor.name}' of {behavior}")
            if not np.isfinite((agents.reward, agents.group_reward)).all():
                raise _create_error(f"The reward of {behavior}")


def _create_error(source: str) -> UserError:
    return UserError(
        f"{source} sent NaN or infinity. Nothing was learned from that step. "
        "Fix the environment; training can then continue with --resume."
    )
