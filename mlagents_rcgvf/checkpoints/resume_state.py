"""The learned and adapted state that ML-Agents leaves out of its checkpoints."""

from collections.abc import Callable
from typing import Any, NamedTuple

from mlagents.trainers.torch_entities.utils import ModelUtils


class StateAccessor(NamedTuple):
    """Gives plain values the interface of a checkpoint module."""

    state_dict: Callable[[], Any]
    load_state_dict: Callable[[Any], object]


def access_attributes(owner: Any, *names: str) -> StateAccessor:
    return StateAccessor(lambda: {name: getattr(owner, name) for name in names}, vars(owner).update)


def collect_resume_state(trainer: Any, optimizer: Any) -> dict[str, Any]:
    """Return checkpoint modules for a trainer and its optimizer, by key."""

    def load_returns(returns: list[float]) -> None:
        trainer.reward_buffer.clear()
        trainer.reward_buffer.extendleft(reversed(returns))

    modules: dict[str, Any] = {
        "State:lesson_returns": StateAccessor(
            lambda: list(map(float, trainer.reward_buffer)), load_returns
        )
    }
    for name, provider in trainer.mixer.stock_providers.items():
        if hasattr(provider, "optimizer"):
            modules[f"State:{name}_optimizer"] = provider.optimizer
        if hasattr(provider, "_has_updated_once"):  # `curiosity` returns 0 until this is set.
            modules[f"State:{name}"] = access_attributes(provider, "_has_updated_once")
    if hasattr(optimizer, "_log_ent_coef"):
        modules["State:entropy_coefficient"] = optimizer._log_ent_coef
    if hasattr(optimizer, "entropy_controller"):
        modules["State:entropy_controller"] = access_attributes(
            optimizer.entropy_controller, "integral"
        )
    if cloning := optimizer.bc_module:
        modules["State:cloning_optimizer"] = cloning.optimizer
    return modules


def restore_cloning_schedule(cloning: Any, step: int) -> None:
    """Otherwise the first update after a resume would use the initial learning rate."""
    cloning.current_lr = cloning.decay_learning_rate.get_value(step)
    ModelUtils.update_learning_rate(cloning.optimizer, cloning.current_lr)
