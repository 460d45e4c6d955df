"""The settings of `rc_gvf:` and `rc_rnd:`. docs/settings.md explains each."""

# ruff: noqa: RUF009 - The calls below create attrs fields, not shared defaults.

from enum import Enum

import attr
from mlagents.trainers.settings import (
    ConditioningType,
    EncoderType,
    NetworkSettings,
    RewardSignalSettings,
)

from mlagents_rcgvf.core.bonus import BONUSES
from mlagents_rcgvf.settings.fields import (
    InvalidValueError,
    define_axis_pair,
    define_bool,
    define_choice,
    define_float,
    define_int,
    define_name_list,
)

MAX_UNITS = 4096
MAX_LAYERS = 16
MAX_STEPS = 10**12


@attr.s(auto_attribs=True)
class PredictorMemory(NetworkSettings.MemorySettings):
    sequence_length: int = define_int(16, 1, 1024)
    memory_size: int = define_int(128, 2, MAX_UNITS)

    def __attrs_post_init__(self) -> None:
        if (size := self.memory_size) % 2:
            raise InvalidValueError(
                f"memory_size must be even, not {size}. Did you mean {size + 1}?"
            )


@attr.s(auto_attribs=True)
class PredictorNetwork(NetworkSettings):
    """ML-Agents' `network_settings`, with the predictor's defaults and limits."""

    normalize: bool = define_bool(False)
    hidden_units: int = define_int(128, 1, MAX_UNITS)
    num_layers: int = define_int(1, 0, MAX_LAYERS)
    vis_encode_type: EncoderType = define_choice(EncoderType.SIMPLE, EncoderType)
    memory: PredictorMemory = attr.ib(factory=PredictorMemory)
    goal_conditioning_type: ConditioningType = define_choice(
        ConditioningType.HYPER, ConditioningType
    )
    deterministic: bool = define_bool(False)


@attr.s(auto_attribs=True)
class RCGVFSettings(RewardSignalSettings):
    gamma: float = define_float(0.95, 0, 1)
    strength: float = define_float(0.02, 0, 1e6)
    strength_decay_steps: int = define_int(0, 0, MAX_STEPS)

    gvf_gamma: float = define_float(0.6, 0, 0.9999)
    gvf_lambda: float = define_float(0.9, 0, 1)
    bonus: str = define_choice("error_variance", BONUSES)
    sensors: list = define_name_list()
    map_axes: list = define_axis_pair()
    image_size: int = define_int(32, 1, 256)

    num_features: int = define_int(64, 1, MAX_UNITS)
    feature_layers: int = define_int(1, 0, MAX_LAYERS)
    feature_units: int = define_int(128, 1, MAX_UNITS)

    network_settings: PredictorNetwork = attr.ib(factory=PredictorNetwork)
    recurrent: bool = define_bool(True)
    use_previous_action: bool = define_bool(True)
    use_previous_features: bool = define_bool(True)
    num_heads: int = define_int(2, 1, 32)
    head_units: int = define_int(128, 0, MAX_UNITS)
    separate_heads: bool = define_bool(False)

    learning_rate: float = define_float(1e-3, 0, 1)
    learning_rate_decay_steps: int = define_int(0, 0, MAX_STEPS)
    batch_size: int = define_int(256, 1, 10**6)
    num_epoch: int = define_int(1, 1, 100)
    max_grad_norm: float = define_float(0.5, 0, 1e6)

    # Extensions of the published method, which disables all of them and has an exponent of 1.
    scale_inputs: bool = define_bool(True)
    scale_bonus: bool = define_bool(True)
    bonus_exponent: float = define_float(0.5, 0, 2)
    episodic: bool = define_bool(True)
    ignore_noise: bool = define_bool(True)
    max_contrast: float = define_float(1.0, 0, 100)
    fade: bool = define_bool(True)
    ignore_done: bool = define_bool(False)
    bootstrap_interrupted: bool = define_bool(True)

    def __attrs_post_init__(self) -> None:
        if self.num_heads < 2 and self.bonus != "error_norm":
            raise InvalidValueError(
                f"num_heads is 1, but 'bonus: {self.bonus}' compares heads. "
                "Use at least 2, or 'bonus: error_norm'."
            )


@attr.s(auto_attribs=True)
class RCRNDSettings(RCGVFSettings):
    """RND is RC-GVF with no discount and one feed-forward head, sized as the feature network."""

    gvf_gamma: float = define_float(0.0, 0, 0)
    bonus: str = define_choice("error_norm", BONUSES)
    recurrent: bool = define_choice(False, [False])
    use_previous_action: bool = define_bool(False)
    use_previous_features: bool = define_bool(False)
    num_heads: int = define_int(1, 1, 32)
    head_units: int = define_int(0, 0, MAX_UNITS)
    bonus_exponent: float = define_float(1.0, 0, 2)
    episodic: bool = define_bool(False)


class SignalType(Enum):
    """The plugin's keys under `reward_signals`.

    Members added to ML-Agents' own enum would not unpickle in a spawned worker; these do.
    """

    RC_GVF = "rc_gvf"
    RC_RND = "rc_rnd"


SETTINGS = {SignalType.RC_GVF: RCGVFSettings, SignalType.RC_RND: RCRNDSettings}
