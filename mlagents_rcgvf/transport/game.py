"""One Unity player behind a blocking interface, for evaluation."""

from collections.abc import Callable

from mlagents.trainers.action_info import ActionInfo
from mlagents.trainers.settings import RunOptions
from mlagents_envs.base_env import ActionTuple, DecisionSteps, TerminalSteps

from mlagents_rcgvf.errors import UserError
from mlagents_rcgvf.transport.parameters import Samplers, apply_samplers
from mlagents_rcgvf.transport.pool import PlayerError, PlayerPool


class UnityGame:
    """Has the stepping methods of `BaseEnv`, and passes each statistic to `report(tag, value)`."""

    def __init__(
        self, options: RunOptions, samplers: Samplers, report: Callable[[str, float], None]
    ):
        self._samplers, self._report = samplers, report
        self._pool = PlayerPool(options, None, is_training=False)
        self._player = self._pool[0]
        self._actions: dict[str, ActionTuple] = {}
        self.behavior_specs = self._pool.behavior_specs

    def reset(self) -> None:
        self._wait_for_step()  # The end of the handshake.
        apply_samplers(self._samplers, self._player.protocol.parameters)
        self._player.send_message(self._player.protocol.encode_reset())
        self._wait_for_step()

    def step(self) -> None:
        """The agents of a behavior without `set_actions` get zeros, as in `UnityEnvironment`."""
        actions = {}
        for name, spec in self.behavior_specs.items():
            agent_ids = self.get_steps(name)[0].agent_id
            action = self._actions.pop(name, None) or spec.action_spec.empty_action(len(agent_ids))
            actions[name] = ActionInfo(action, action, {}, agent_ids)
        self._player.send_message(self._player.protocol.encode_actions(actions))
        self._wait_for_step()

    def get_steps(self, behavior_name: str) -> tuple[DecisionSteps, TerminalSteps]:
        return self._player.protocol.step.current_all_step_result[behavior_name]

    def set_actions(self, behavior_name: str, action: ActionTuple) -> None:
        self._actions[behavior_name] = action

    def close(self) -> None:
        self._pool.close()

    def _wait_for_step(self) -> None:
        if not self._player.is_waiting:
            return
        try:
            self._pool.wait_for_step()
        except PlayerError as error:
            raise UserError(f"Unity stopped or did not answer: {error.cause}") from None
        for tag, values in self._player.protocol.step.environment_stats.items():
            for value, _ in values:
                self._report(tag, value)
