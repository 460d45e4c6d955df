"""A config's `environment_parameters`, read from ML-Agents' side channel as Unity reads them."""

from collections.abc import Callable

import numpy as np
from mlagents_envs.side_channel import IncomingMessage
from mlagents_envs.side_channel.environment_parameters_channel import (
    EnvironmentParametersChannel as Channel,
)


class Parameters:
    """Follows `channel`, to which the trainer writes at the start and at each new lesson."""

    def __init__(self, channel: Channel | None = None, seed: int = 0):
        self._messages = channel.message_queue if channel else []
        self._seed = seed
        self._last: dict[str, bytes] = {}
        self._samplers: dict[str, Callable[[], float]] = {}

    def draw(self) -> dict[str, float]:
        """The values for one episode."""
        while self._messages:
            message = IncomingMessage(self._messages.pop(0))
            name = message.read_string()
            if self._last.get(name) != message.buffer:  # A repeat must not restart the generator.
                self._last[name] = message.buffer
                self._samplers[name] = self._read_sampler(message)
        return {name: float(sample()) for name, sample in self._samplers.items()}

    def _read_sampler(self, message: IncomingMessage) -> Callable[[], float]:
        if message.read_int32() == Channel.EnvironmentDataTypes.FLOAT:
            value = _as_typed(message.read_float32())
            return lambda: value
        rng = np.random.default_rng([message.read_int32() % 2**32, self._seed % 2**64])
        kind = message.read_int32()
        if kind == Channel.SamplerTypes.MULTIRANGEUNIFORM:
            ranges = np.reshape([_as_typed(x) for x in message.read_float32_list()], (-1, 2))
            lengths = ranges[:, 1] - ranges[:, 0]
            chances = lengths / lengths.sum() if lengths.any() else None
            return lambda: rng.uniform(*rng.choice(ranges, p=chances))
        first, second = _as_typed(message.read_float32()), _as_typed(message.read_float32())
        if kind == Channel.SamplerTypes.UNIFORM:
            return lambda: rng.uniform(first, second)
        return lambda: first + second * rng.standard_normal()


def _as_typed(value: float) -> float:
    """The channel carries float32, which would turn 0.1 into 0.10000000149."""
    return float(str(np.float32(value)))
