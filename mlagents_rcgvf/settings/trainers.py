"""The hyperparameters of the plugin's trainers. docs/trainer.md explains them."""

import attr
from mlagents.trainers.ppo.optimizer_torch import PPOSettings
from mlagents.trainers.settings import HyperparamSettings

from mlagents_rcgvf.settings.fields import InvalidValueError, define_bool, define_float, define_int


@attr.s(auto_attribs=True)
class FastPPOSettings(PPOSettings):
    """With `policy_lag: 0` and the other defaults, the trainer is plain PPO."""

    policy_lag: float = define_float(0.25, 0, 1)
    noise_correlation: float = define_float(0.0, 0, 0.99)
    initial_std: float = define_float(1.0, 0.01, 10)
    layer_gain: float = define_float(0.0, 0, 10)
    center_inputs: bool = define_bool(False)
    target_entropy: float = define_float(0.0, 0, 1)
    max_grad_norm: float = define_float(0.0, 0, 1e6)
    value_clip: float = define_float(0.0, 0, 1e6)
    normalize_advantages: bool = define_bool(True)


@attr.s(auto_attribs=True)
class ReplaySettings(HyperparamSettings):
    batch_size: int = define_int(128, 1, 10**6)
    buffer_size: int = define_int(0, 0, 10**9)
    learning_rate: float = define_float(1.5e-3, 0, 1)
    buffer_megabytes: float = define_float(1024, 1, 10**7)
    buffer_init_steps: int = define_int(2048, 1, 10**9)
    save_replay_buffer: bool = define_bool(True)
    replay_ratio: float = define_float(8, 0.1, 1024)
    explorer_share: float = define_float(0.5, 0, 0.95)
    lambd: float = define_float(0.85, 0, 1)
    target_entropy: float = define_float(0.2, 0.01, 1)
    explorer_entropy: float = define_float(0.6, 0.01, 1)
    noise_correlation: float = define_float(0.85, 0, 0.99)

    def __attrs_post_init__(self) -> None:
        if 0 < self.buffer_size < self.buffer_init_steps:
            raise InvalidValueError(
                f"buffer_size is {self.buffer_size}, which cannot hold the "
                f"{self.buffer_init_steps} steps of buffer_init_steps. Raise it, or remove it to "
                "fill buffer_megabytes."
            )
