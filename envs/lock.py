"""`builtin:lock`: the diabolical combination lock, after Misra et al. (arXiv 1911.05815).

Every step leads one column on. The one right action leads to either live row, at a small cost;
any other leads for free to the dead row, for good. Only reaching the last column alive pays.
"""

from collections.abc import Sequence

import numpy as np
from mlagents_envs.base_env import (
    ActionSpec,
    BehaviorSpec,
    DimensionProperty,
    ObservationSpec,
    ObservationType,
)
from PIL import Image, ImageDraw
from scipy.linalg import hadamard

from rcgvf_envs.arguments import parse_arguments
from rcgvf_envs.batched import SEEDS_PER_RUN, BatchedEnv, EnvError, Step

ROWS, DEAD = 3, 2  # Rows 0 and 1 are live.
PRIZE = 10.0
NOISE = 0.1
LARGEST = 1000  # Of `horizon` and of `actions`.
WIDTH, HEIGHT = 320, 96  # Of the picture.


def make(num_agents: int, seed: int, args: Sequence[str]) -> "Lock":
    arguments = parse_arguments(args, allowed=("horizon", "actions"))
    for key, value in arguments.items():
        if not isinstance(value, int) or not 2 <= value <= LARGEST:
            raise EnvError(
                f"--env-args {key} must be a whole number from 2 to {LARGEST}, not {value!r}."
            )
    return Lock(num_agents, seed, **arguments)


class Lock(BatchedEnv):
    """Episodes all last `horizon` steps, so the agents share one column."""

    behavior_name = "Lock"

    def __init__(self, num_agents: int, seed: int, horizon: int = 100, actions: int = 10):
        self.num_agents, self.horizon = num_agents, horizon
        run_rng = np.random.default_rng([seed // SEEDS_PER_RUN, 1])
        self.combination = run_rng.integers(actions, size=(DEAD, horizon))  # By row and column.
        self.rows = np.zeros(num_agents, np.int64)
        self.column = 0
        self._farthest = 0
        self._rng = np.random.default_rng(seed)
        features = ROWS + horizon + 1
        size = 1 << (features - 1).bit_length()
        self._mixer = hadamard(size, np.float32)[:features]  # The other rows would meet padding.
        sensor = ObservationSpec(
            (size,), (DimensionProperty.NONE,), ObservationType.DEFAULT, f"VectorSensor_size{size}"
        )
        self.spec = BehaviorSpec([sensor], ActionSpec.create_discrete((actions,)))

    def reset(self) -> list[np.ndarray]:
        self.rows, self.column = self._live_rows(), 0
        return self._observe()

    def step(self, continuous: np.ndarray, discrete: np.ndarray) -> Step:
        right = self.combination[self.rows % DEAD, self.column]
        alive = (self.rows != DEAD) & (discrete[:, 0] == right)
        self.rows = np.where(alive, self._live_rows(), DEAD)
        self.column += 1
        if alive.any():
            self._farthest = max(self._farthest, self.column)
        last = self.column == self.horizon
        reward = np.where(alive, PRIZE if last else -1 / (self.horizon - 1), 0).astype(np.float32)
        ended, interrupted = np.full(self.num_agents, last), np.zeros(self.num_agents, bool)
        obs = self._observe()
        if not last:
            return Step(obs, reward, ended, interrupted, [obs[0][:0]], {})
        stats = {
            "Lock/Farthest Column": [float(self._farthest)] * self.num_agents,
            "Lock/Success": alive.astype(float).tolist(),
        }
        return Step(self.reset(), reward, ended, interrupted, obs, stats)

    def render(self, agent: int) -> np.ndarray:
        """The rows as lanes from left to right. The live ones are green as far as any got."""
        image = Image.new("RGB", (WIDTH, HEIGHT), "#f2f0ea")
        pen, lane = ImageDraw.Draw(image), HEIGHT // ROWS
        pen.rectangle((0, 0, WIDTH * (self._farthest + 1) / (self.horizon + 1), HEIGHT), "#b5dcbf")
        pen.rectangle((WIDTH - 4, 0, WIDTH, HEIGHT), "#f5b800")
        pen.rectangle((0, DEAD * lane, WIDTH, HEIGHT), "#b0b0b0")
        pen.line((0, lane, WIDTH, lane), "#40444c")
        x, y = self.positions()[agent] * (WIDTH, HEIGHT)
        pen.ellipse((x - 5, y - 5, x + 5, y + 5), "#1565c0")
        return np.array(image)

    def positions(self) -> np.ndarray:
        right = np.full(self.num_agents, (self.column + 0.5) / (self.horizon + 1))
        return np.stack([right, (self.rows + 0.5) / ROWS], axis=1)

    def _live_rows(self) -> np.ndarray:
        return self._rng.integers(DEAD, size=self.num_agents)

    def _observe(self) -> list[np.ndarray]:
        """One-hot row and column with Gaussian noise, mixed by an unscaled Hadamard matrix."""
        state = NOISE * self._rng.standard_normal((self.num_agents, len(self._mixer)), np.float32)
        state[np.arange(self.num_agents), self.rows] += 1
        state[:, ROWS + self.column] += 1
        return [state @ self._mixer]
