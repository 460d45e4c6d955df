"""The learned state of one behavior's signal, and its checkpoint format."""

from typing import Any

import torch
from mlagents_envs.base_env import BehaviorSpec, DimensionProperty, ObservationSpec
from torch import nn

from mlagents_rcgvf.core.gradients import create_adam
from mlagents_rcgvf.core.inputs import Inputs, Kind, Sensor
from mlagents_rcgvf.core.networks import Encoder, Predictor, PredictorShape
from mlagents_rcgvf.core.scaling import RunningMean
from mlagents_rcgvf.core.shapes import find_shape_mismatches
from mlagents_rcgvf.errors import UserError, find_closest_match
from mlagents_rcgvf.settings.signals import RCGVFSettings
from mlagents_rcgvf.signals.migrations import migrate_networks

FORMAT_VERSION = 3
MAX_WEIGHTS = 100_000_000
BONUS_HORIZON = 10_000  # Steps.


class Networks(nn.Module):
    steps: torch.Tensor
    updates: torch.Tensor

    def __init__(self, sensors: list[Sensor], action_size: int, s: RCGVFSettings):
        super().__init__()
        net = s.network_settings
        self.inputs = Inputs(sensors, s.image_size, s.ignore_noise, s.max_contrast * s.scale_inputs)
        inputs = self.inputs.sensors
        self.features = Encoder(inputs, [s.feature_units] * s.feature_layers, s.num_features)
        self.features.requires_grad_(False)
        shape = PredictorShape(
            units=net.hidden_units,
            layers=net.num_layers,
            memory=net.memory.memory_size // 2 if s.recurrent else 0,
            extras=(action_size,) * s.use_previous_action
            + (s.num_features,) * s.use_previous_features,
            heads=s.num_heads,
            head_units=s.head_units,
            features=s.num_features,
        )
        self.predictor = Predictor(inputs, shape, s.separate_heads)
        self.state_sizes = [self.predictor.state_size, action_size, s.num_features]
        self.bonus = RunningMean(BONUS_HORIZON)
        self.register_buffer("steps", torch.tensor(0))
        self.register_buffer("updates", torch.tensor(0))


class Model:
    """Networks, scaling and optimizer. They are saved as one object, so they cannot mismatch."""

    def __init__(
        self, name: str, spec: BehaviorSpec, settings: RCGVFSettings, seed: int, device: Any
    ):
        self.name, self.device = name, device
        self.branches = spec.action_spec.discrete_branches
        self.sensor_indices = _select_sensors(name, spec.observation_specs, settings.sensors)
        self.map_axes = [
            _parse_map_axis(name, spec.observation_specs, a) for a in settings.map_axes
        ]
        sensors = [classify_sensor(spec.observation_specs[i]) for i in self.sensor_indices]
        action_size = spec.action_spec.continuous_size + sum(spec.action_spec.discrete_branches)
        action_size = int(action_size)
        with torch.device("meta"):
            weights = sum(p.numel() for p in Networks(sensors, action_size, settings).parameters())
        if weights > MAX_WEIGHTS:
            raise UserError(
                f"{name}: these settings need {weights:,} weights, and the limit is "
                f"{MAX_WEIGHTS:,}. Lower the numbers of units, layers, heads or features."
            )
        # A private generator: the signal does not change the initial policy and critic.
        with torch.random.fork_rng(devices=[]), torch.device("cpu"):
            torch.default_generator.manual_seed(seed)
            self.networks = Networks(sensors, action_size, settings).to(device)
        self.optimizer = create_adam(self.networks.predictor.parameters(), settings.learning_rate)

    def restart_schedules(self) -> None:
        """Reset the step count, for a new run that is initialized from a checkpoint."""
        self.networks.steps.zero_()

    def state_dict(self) -> dict[str, Any]:
        return {
            "format_version": FORMAT_VERSION,
            "networks": self.networks.state_dict(),
            "optimizer": self.optimizer.state_dict()["state"],  # The rate comes from the config.
        }

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        networks, built = saved["networks"], self.networks.state_dict()
        if saved["format_version"] > FORMAT_VERSION:
            raise UserError(
                f"{self.name}: the checkpoint has format {saved['format_version']}, and this "
                f"release reads format {FORMAT_VERSION}. Upgrade mlagents-rcgvf."
            )
        networks = migrate_networks(self.name, saved["format_version"], networks, built)
        if mismatch := next(find_shape_mismatches(networks, built), None):
            raise UserError(
                f"{self.name}: the checkpoint was saved with other network sizes, sensors or "
                f"actions ({mismatch}). Restore the earlier settings, or start a new run with "
                "another --run-id."
            )
        self.networks.load_state_dict(networks)
        self.optimizer.load_state_dict(self.optimizer.state_dict() | {"state": saved["optimizer"]})


def _select_sensors(name: str, specs: list[ObservationSpec], selected: list[str]) -> list[int]:
    names = [spec.name for spec in specs]
    if not names:
        raise UserError(f"{name} needs observations, and this behavior has no sensors.")
    for sensor in selected:
        if sensor not in names:
            raise UserError(
                f"{name}.sensors names '{sensor}', but the behavior has {names}. "
                f"Did you mean '{find_closest_match(sensor, names)}'?"
            )
    return [i for i, sensor in enumerate(names) if not selected or sensor in selected]


def _parse_map_axis(name: str, specs: list[ObservationSpec], axis: str) -> tuple[int, int]:
    """Return the sensor index and value index of an entry of `map_axes`."""
    sensor, _, index = axis.rpartition(":")
    vectors = {spec.name: i for i, spec in enumerate(specs) if len(spec.shape) == 1}
    if sensor not in vectors:
        raise UserError(
            f"{name}.map_axes names '{sensor}', but the behavior's vector sensors are "
            f"{list(vectors)}."
        )
    (size,) = specs[vectors[sensor]].shape
    if int(index) >= size:
        raise UserError(
            f"{name}.map_axes names '{axis}', but that sensor's indexes go from 0 to {size - 1}."
        )
    return vectors[sensor], int(index)


def classify_sensor(spec: ObservationSpec) -> Sensor:
    shape = tuple(map(int, spec.shape))
    if DimensionProperty.VARIABLE_SIZE in spec.dimension_property:
        return Sensor(Kind.SET, shape)
    return Sensor(Kind.IMAGE if len(shape) == 3 else Kind.VECTOR, shape)
