"""Collects the experience of all agents of a behavior with array operations."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from mlagents.trainers.action_info import ActionInfo
from mlagents.trainers.agent_processor import AgentManager
from mlagents.trainers.behavior_id_utils import get_global_agent_id
from mlagents_envs.base_env import DecisionSteps, TerminalSteps
from mlagents_envs.side_channel.stats_side_channel import EnvironmentStats

from mlagents_rcgvf.compat import checked, override
from mlagents_rcgvf.metrics import tags
from mlagents_rcgvf.rollouts.segments import Episode, Segment
from mlagents_rcgvf.trainers.common.agent_buffers import AgentBuffers
from mlagents_rcgvf.trainers.common.role_stats import split_stats_by_role

DECISION_FIELDS = ("continuous", "discrete", "log_probs", "action_mask", "memory")
REWARD_DTYPE = np.dtype([("reward", np.float32), ("group_reward", np.float32)])


@dataclass(kw_only=True)
class Rollout(Segment):
    """A segment with the acting policy's outputs. Self-play reads it like a `Trajectory`."""

    log_probs: np.ndarray
    action_mask: np.ndarray  # True for the discrete actions that were not allowed.
    next_action_mask: np.ndarray  # For the last observation.
    memory: np.ndarray  # The policy's, before each step.
    steps: np.recarray  # The agent's `reward` and its `group_reward`, separately.
    behavior_id: str
    all_group_dones_reached: bool
    is_explorer: bool


@dataclass
class Agent:
    slot: int
    group: int
    is_explorer: bool
    acted: bool = False  # It has an action in its slot whose result has not arrived.
    steps: int = 0  # In the finished segments of this episode.
    episode: Episode = field(default_factory=Episode)


@checked
class Collector(AgentManager):
    def __init__(self, *args: Any, **kwargs: Any):
        super().__init__(*args, **kwargs)
        self._max_trajectory_length: int = self.policy.segment_length or self._max_trajectory_length
        self._buffers = AgentBuffers(self._max_trajectory_length)
        self._ended: list[Agent] = []  # In the latest step.
        self._agents: dict[int, dict[int, Agent]] = {}  # By worker, then by id.

    @override
    def add_experiences(
        self,
        decision_steps: DecisionSteps,
        terminal_steps: TerminalSteps,
        worker_id: int,
        previous_action: ActionInfo,
    ) -> None:
        agents = self._agents.setdefault(worker_id, {})
        if previous_action.agent_ids:
            self._add_decisions(agents, previous_action)
        self._ended = []
        if len(terminal_steps):
            self._add_terminal_steps(agents, terminal_steps, worker_id)
        rows, advanced, slots = self._add_outcomes(agents, decision_steps)
        for i in np.flatnonzero(self._buffers.lengths[slots] >= self._max_trajectory_length):
            self._emit_rollout(advanced[i], decision_steps, rows[i])

    @override
    def record_environment_stats(self, env_stats: EnvironmentStats, worker_id: int) -> None:
        """Move the statistics of explorer episodes to `Explorer/` tags."""
        if any(agent.is_explorer for agent in self._ended):
            env_stats = split_stats_by_role(
                env_stats,
                [agent.group for agent in self._ended],
                [agent.is_explorer for agent in self._ended],
            )
        super().record_environment_stats(env_stats, worker_id)

    @override
    def end_episode(self) -> None:
        """The environment was reset: unfinished segments are dropped, as ML-Agents drops them."""
        self._buffers = AgentBuffers(self._max_trajectory_length)
        self._agents.clear()
        self.policy.reset_episode_states()

    def _add_decisions(self, agents: dict[int, Agent], action: ActionInfo) -> None:
        outputs, slots = action.outputs, []
        for agent_id, *role in zip(action.agent_ids, outputs["group"], outputs["is_explorer"]):
            if (agent := agents.get(agent_id)) is None:
                agent = agents[agent_id] = Agent(self._buffers.allocate_slot(), *role)
            agent.acted = True
            slots.append(agent.slot)
        columns: dict[Any, np.ndarray] = {name: outputs[name] for name in DECISION_FIELDS}
        columns.update(enumerate(outputs["obs"]))
        self._buffers.write(np.array(slots), columns)
        entropy, is_explorer = outputs["entropy"], outputs["is_explorer"]
        for tag, rows in (tags.ENTROPY, ~is_explorer), ("Explorer/Entropy", is_explorer):
            if len(values := entropy[rows]):
                self._stats_reporter.add_stat(tag, values.sum() / len(values))

    def _add_outcomes(
        self, agents: dict[int, Agent], steps: DecisionSteps | TerminalSteps
    ) -> tuple[list[int], list[Agent], np.ndarray]:
        """Complete the step of each agent that had acted. Return their rows, records and slots."""
        rows, advanced = [], []
        for row, agent_id in enumerate(steps.agent_id.tolist()):
            if (agent := agents.get(agent_id)) is not None and agent.acted:
                agent.acted = False
                rows.append(row)
                advanced.append(agent)
        slots = np.array([agent.slot for agent in advanced], np.int64)
        if advanced:
            rewards = np.array([steps.reward, steps.group_reward], np.float32).T
            self._buffers.write(slots, {"rewards": rewards[rows]})
            self._buffers.lengths[slots] += 1
        return rows, advanced, slots

    def _add_terminal_steps(
        self, agents: dict[int, Agent], steps: TerminalSteps, worker_id: int
    ) -> None:
        rows, advanced, _ = self._add_outcomes(agents, steps)
        ids = steps.agent_id.tolist()
        self._ended = ended = [agents.pop(agent_id) for agent_id in ids if agent_id in agents]
        # As in ML-Agents, a member counts once it has finished a step; group 0 is no group.
        lengths = self._buffers.lengths
        active_groups = {
            a.group for a in agents.values() if a.group and (a.steps or lengths[a.slot])
        }
        for row, agent in zip(rows, advanced):
            self._emit_rollout(agent, steps, row, group_done=agent.group not in active_groups)
            # ML-Agents does not count the step that ends the episode.
            tag = tags.EXPLORER_EPISODE_LENGTH if agent.is_explorer else tags.EPISODE_LENGTH
            self._stats_reporter.add_stat(tag, agent.steps - 1)
        for agent in ended:
            self._buffers.free_slot(agent.slot)
        self.policy.remove_memories([get_global_agent_id(worker_id, i) for i in ids])

    def _emit_rollout(
        self, agent: Agent, steps: DecisionSteps | TerminalSteps, row: int, group_done: bool = False
    ) -> None:
        buffers, slot = self._buffers, agent.slot
        length = int(buffers.lengths[slot])
        buffers.write(np.array([slot]), {i: obs[row : row + 1] for i, obs in enumerate(steps.obs)})
        rewards = buffers.read(slot, "rewards", length)
        done = isinstance(steps, TerminalSteps)
        decisions = {name: buffers.read(slot, name, length) for name in DECISION_FIELDS}
        next_action_mask = decisions["action_mask"][-1] & done  # A terminal step has no mask.
        if not done and steps.action_mask:
            next_action_mask = np.concatenate([mask[row] for mask in steps.action_mask]) != 0
        rollout = Rollout(
            obs=[buffers.read(slot, i, length + 1) for i in range(len(steps.obs))],
            reward=rewards.sum(1),
            done_reached=done,
            interrupted=done and bool(steps.interrupted[row]),
            episode=agent.episode,
            steps=rewards.view(REWARD_DTYPE)[:, 0].view(np.recarray),
            behavior_id=self._behavior_id,
            all_group_dones_reached=group_done,
            is_explorer=bool(agent.is_explorer),
            next_action_mask=next_action_mask,
            **decisions,
        )
        buffers.lengths[slot] = 0
        agent.steps += length
        self.trajectory_queue.put(rollout)
