"""Finds observations that only increase or only decrease, such as a clock that is never reset."""

from dataclasses import dataclass

import numpy as np
from mlagents_envs.base_env import BehaviorSpec, DecisionSteps, TerminalSteps

from mlagents_rcgvf.diagnosis.sensors import ObservationIndex, describe_value

MIN_CHANGE_COUNT = 12  # In one direction for one agent, with no opposite change for any agent.
MAX_READING_COUNT = 200  # Of one agent. The detector is then disabled, so it costs no more time.
READING_INTERVAL_STEPS = 10_000  # For games whose episodes never end.


@dataclass
class Trace:
    values: np.ndarray
    change_counts: np.ndarray
    reading_count: int = 0


class MonotonicValueDetector:
    """Reads an agent's vector sensors as each episode starts and ends.

    A timer or a position changes in both directions between those readings.
    """

    def __init__(self, spec: BehaviorSpec):
        self.increasing: list[str] = []
        self.decreasing: list[str] = []
        sensors = spec.observation_specs
        self._sensors = [i for i, sensor in enumerate(sensors) if len(sensor.shape) == 1]
        self._names = [
            describe_value(sensors, ObservationIndex(i, index))
            for i in self._sensors
            for index in range(sensors[i].shape[0])
        ]
        self._is_reported = np.zeros(len(self._names), bool)
        self.restart()

    def restart(self) -> None:
        """Call at a new lesson, which a game may show to its agents as a rising number."""
        self._running: dict[int, dict[int, Trace]] = {}  # By worker, then by agent.
        self._ended: dict[int, dict[int, Trace]] = {}
        self._step_counts: dict[int, int] = {}
        self._has_increased, self._has_decreased = np.zeros((2, len(self._names)), bool)
        self._is_enabled = bool(self._names)

    def add_steps(self, worker_id: int, decisions: DecisionSteps, terminals: TerminalSteps) -> bool:
        """Return whether these steps have added to `increasing` or `decreasing`."""
        if not self._is_enabled:
            return False
        reported_count = len(self.increasing) + len(self.decreasing)
        running, ended = (
            self._running.setdefault(worker_id, {}),
            self._ended.setdefault(worker_id, {}),
        )
        for row, agent in enumerate(terminals.agent_id.tolist()):
            if agent in running:
                ended[agent] = self._update_trace(running.pop(agent), terminals, row)
        self._step_counts[worker_id] = self._step_counts.get(worker_id, 0) + 1
        read_all = self._step_counts[worker_id] % READING_INTERVAL_STEPS == 0
        agents = decisions.agent_id.tolist()
        restarted = {agent: ended.pop(agent) for agent in agents if agent in ended}
        for row, agent in enumerate(agents):
            if read_all or agent not in running:
                trace = running.get(agent) or restarted.get(agent)
                if trace is None and ended:  # A new agent id continues a removed agent's trace.
                    _, trace = ended.popitem()
                running[agent] = self._update_trace(trace, decisions, row)
        return len(self.increasing) + len(self.decreasing) > reported_count

    def _update_trace(
        self, trace: Trace | None, steps: DecisionSteps | TerminalSteps, row: int
    ) -> Trace:
        values = np.concatenate([steps.obs[i][row] for i in self._sensors])
        if trace is None:
            return Trace(values, np.zeros(len(values), int))
        self._has_increased |= values > trace.values
        self._has_decreased |= values < trace.values
        trace = Trace(
            values, trace.change_counts + (values != trace.values), trace.reading_count + 1
        )
        is_monotonic = (
            (trace.change_counts >= MIN_CHANGE_COUNT)
            & (self._has_increased != self._has_decreased)
            & ~self._is_reported
        )
        self._is_reported |= is_monotonic
        for i in np.flatnonzero(is_monotonic):
            (self.increasing if self._has_increased[i] else self.decreasing).append(self._names[i])
        self._is_enabled &= trace.reading_count < MAX_READING_COUNT
        return trace
