"""`stop_when`, the plugin's addition to a behavior's settings."""

# ruff: noqa: UP045 - cattr 1.5 cannot parse `X | None`.

from typing import Optional

import attr
from mlagents.trainers.settings import TrainerSettings

from mlagents_rcgvf.metrics.targets import DEFAULT_HOLD_STEPS, Target
from mlagents_rcgvf.settings.fields import InvalidValueError, define_int, define_optional_float


@attr.s(auto_attribs=True)
class StopSettings:
    win_rate: Optional[float] = define_optional_float(0.01, 1)
    mean_return: Optional[float] = define_optional_float(-1e30, 1e30)
    hold_steps: int = define_int(DEFAULT_HOLD_STEPS, 0, 10**12)

    def __attrs_post_init__(self) -> None:
        if self.win_rate is None and self.mean_return is None:
            raise InvalidValueError("it needs win_rate or mean_return, such as 'win_rate: 0.9'.")
        if self.win_rate is not None and self.mean_return is not None:
            raise InvalidValueError(
                "it takes only one of win_rate and mean_return. Set one to null."
            )

    @property
    def target(self) -> Target:
        if self.win_rate is None:
            assert self.mean_return is not None
            return Target(self.mean_return)
        return Target(self.win_rate, is_win_rate=True)


@attr.s(auto_attribs=True)
class StoppableTrainerSettings(TrainerSettings):
    """Replaces `TrainerSettings` only if `stop_when` is given, so other configs do not change."""

    stop_when: Optional[StopSettings] = None


def get_stop_settings(trainer: TrainerSettings | None) -> StopSettings | None:
    return trainer.stop_when if isinstance(trainer, StoppableTrainerSettings) else None
