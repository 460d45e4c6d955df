"""Records one agent's first episodes, with their images, during evaluation."""

from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np
from mlagents_envs.base_env import ActionTuple, BehaviorSpec, DecisionSteps, TerminalSteps

from mlagents_rcgvf.cli.play.camera import extract_camera_image
from mlagents_rcgvf.cli.play.gif import downscale_image
from mlagents_rcgvf.rollouts.segments import Segment
from rcgvf_envs.batched import BatchedEnv, EnvError

MAX_EPISODE_STEPS = 2000
MAX_OBSERVATION_VALUES = 50_000_000  # Of one episode's observations: 200 MB.
MAX_IMAGES = 160  # Of one episode.
MIN_STEPS, MAX_EPISODES = 100, 4


@dataclass
class RecordedEpisode:
    agent: int
    obs: list[list[np.ndarray]] = field(default_factory=list)  # One more than there are rewards.
    actions: list[tuple[np.ndarray, np.ndarray]] = field(default_factory=list)
    rewards: list[float] = field(default_factory=list)
    positions: list[np.ndarray] = field(default_factory=list)
    images: dict[int, np.ndarray] = field(default_factory=dict)  # By the steps taken before.
    stride: int = 1  # Steps between images.
    ended: bool = False
    interrupted: bool = False

    @property
    def is_truncated(self) -> bool:
        values = len(self.rewards) * sum(sensor.size for sensor in self.obs[0])
        return len(self.rewards) >= MAX_EPISODE_STEPS or values >= MAX_OBSERVATION_VALUES

    def add_step(self, steps: DecisionSteps | TerminalSteps, row: int) -> None:
        if self.obs:
            self.rewards.append(float(steps.reward[row] + steps.group_reward[row]))
        self.obs.append([sensor[row].copy() for sensor in steps.obs])

    def add_image(self, image: np.ndarray) -> None:
        if len(self.images) == MAX_IMAGES:
            self.stride *= 2
            self.images = {t: old for t, old in self.images.items() if t % self.stride == 0}
        self.images[len(self.rewards)] = downscale_image(image)

    def to_segment(self, action_scale: int) -> Segment:
        continuous, discrete = map(np.stack, zip(*self.actions[: len(self.rewards)]))
        return Segment(
            obs=[np.stack(sensor) for sensor in zip(*self.obs)],
            continuous=continuous * action_scale,
            discrete=discrete,
            reward=np.array(self.rewards, np.float32),
            done_reached=self.ended,
            interrupted=self.interrupted,
        )


class Recorder:
    """Records the first episode that has an image, whatever its outcome, and more if it is short.

    The image comes from a Python environment's renderer, or else from the agent's camera. With
    `imageless_behaviors`, it records an agent of one of those behaviors, and captures no images.
    """

    behavior: str  # With its team. Both are set once there is an episode.
    spec: BehaviorSpec

    def __init__(self, imageless_behaviors: Collection[str] | None = None):
        self._imageless_behaviors = imageless_behaviors
        self.failure_reason = "the environment renders no image, and no agent has a camera sensor."
        self._episodes: list[RecordedEpisode] = []
        self._active_agents: set[int] = set()
        self._env: BatchedEnv | None = None
        self._is_finished = False

    @property
    def episodes(self) -> list[RecordedEpisode]:
        """An episode that outlasted the evaluation is included only if there is no other."""
        started = [episode for episode in self._episodes if episode.rewards]
        return [episode for episode in started if episode.ended or episode.is_truncated] or started

    def enable_rendering(self, env: BatchedEnv) -> None:
        try:
            if self._imageless_behaviors is None and env.enable_rendering(0):
                self._env = env
        except EnvError as error:
            self.failure_reason = str(error)

    def record_step(
        self,
        behavior: str,
        spec: BehaviorSpec,
        decisions: DecisionSteps,
        terminals: TerminalSteps,
        actions: ActionTuple,
    ) -> None:
        if self._is_finished or (self._episodes and behavior != self.behavior):
            return
        if not self._episodes:
            self.behavior, self.spec = behavior, spec
        episode = self._episodes[-1] if self._episodes and not self._episodes[-1].ended else None
        if episode and episode.agent in terminals.agent_id_to_index:
            self._record_terminal(episode, terminals)
            episode = None

        self._active_agents.difference_update(terminals)
        starting = [agent for agent in decisions if agent not in self._active_agents]
        self._active_agents.update(starting)
        if self._env:  # Only its first agent is rendered.
            starting = [agent for agent in starting if agent == 0]
        if not episode and starting and not self._is_finished:
            episode = RecordedEpisode(starting[0])
        if episode and episode.agent in decisions.agent_id_to_index:
            self._record_decision(episode, decisions, actions)

    def _record_decision(
        self, episode: RecordedEpisode, steps: DecisionSteps, actions: ActionTuple
    ) -> None:
        row = steps.agent_id_to_index[episode.agent]
        episode.add_step(steps, row)
        episode.actions.append((actions.continuous[row], actions.discrete[row]))
        if len(episode.rewards) % episode.stride == 0:
            self._capture_image(episode)
        if self._env and (positions := self._env.positions()) is not None:
            episode.positions.append(positions[0])
        is_imageless = self.behavior.partition("?")[0] in (self._imageless_behaviors or ())
        if (episode.images or is_imageless) and not episode.rewards:
            self._episodes.append(episode)
        self._is_finished |= episode.is_truncated

    def _record_terminal(self, episode: RecordedEpisode, steps: TerminalSteps) -> None:
        row = steps.agent_id_to_index[episode.agent]
        episode.add_step(steps, row)
        episode.ended, episode.interrupted = True, bool(steps.interrupted[row])
        if not self._env:  # The environment has been reset already.
            self._capture_image(episode)
        total = sum(len(recorded.rewards) for recorded in self._episodes)
        self._is_finished = total >= MIN_STEPS or len(self._episodes) == MAX_EPISODES

    def _capture_image(self, episode: RecordedEpisode) -> None:
        if self._imageless_behaviors is not None:
            return
        try:
            if self._env:
                image = self._env.render(0)
            else:
                image = extract_camera_image(self.spec.observation_specs, episode.obs[-1])
        except EnvError as error:  # The scores do not need images.
            self.failure_reason, self._episodes, self._is_finished = str(error), [], True
            return
        if image is not None:
            episode.add_image(image)
