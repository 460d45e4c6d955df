"""Checks the parts of a checkpoint against the networks that were built, without loading them."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from mlagents_rcgvf.core.shapes import find_shape_mismatches

# The first of these that is part of a tensor's name tells which setting decides its shape.
CAUSES = {
    "normalizer": "normalize, or the number of observations",
    "lstm": "memory",
    "memory_size": "memory",
    "action_model": "the actions",
    "act_size": "the actions",
    "processors": "the sensors, vis_encode_type or hidden_units",
    "seq_layers": "num_layers",
}
# A critic has a head for each signal, and signals may be turned on and off. Only `sac` computes the
# spread of continuous actions from the observations, and a run may continue with another trainer.
OPTIONAL = ("value_heads.", "log_sigma")
DEPRECATED = "_deprecated"


def align_deprecated_constants(saved: dict[str, Any], modules: dict[str, Any]) -> None:
    """Convert `saved` in place to the installed ML-Agents' set of deprecated actor constants.

    Version 1.1.0 has two that its develop branch lacks. They are frozen parameters that precede
    all trained ones, so they also shift the indices in the state of the actor's optimizers.
    """
    actor, saved_keys = modules["Policy"], list(saved["Policy"])
    constants = {k: v for k, v in actor.state_dict().items() if k.endswith(DEPRECATED)}
    shift = len(constants) - sum(key.endswith(DEPRECATED) for key in saved_keys)
    for name, module in modules.items():
        if not shift or name not in saved:
            continue
        state = saved[name]
        if module is actor:
            kept = {k: v for k, v in state.items() if not k.endswith(DEPRECATED)} | constants
            saved[name] = {k: kept[k] for k in actor.state_dict() if k in kept} | kept
        elif (
            isinstance(module, torch.optim.Optimizer)
            and module.param_groups[0]["params"][0] is actor.version_number
        ):
            (group,) = state["param_groups"]
            group["params"] = list(range(len(group["params"]) + shift))
            state["state"] = {index + shift: moments for index, moments in state["state"].items()}


def describe_difference(saved: dict[str, Tensor], built: dict[str, Tensor]) -> str | None:
    """Return why one network's saved weights cannot load, in terms of the settings, or None."""
    # A changed layer explains more than the constants that change with it, so layers come first.
    for mismatch in sorted(
        find_shape_mismatches(saved, built), key=lambda m: "seq_layers" not in m.key
    ):
        key, old, new = mismatch
        if None in (old, new) and any(part in key for part in OPTIONAL):
            continue
        if old and new and len(old) == 2 and key.endswith("seq_layers.0.weight"):
            if old[0] != new[0]:
                return f"hidden_units was {old[0]} and is now {new[0]}"
            return f"the observations gave {old[1]} inputs and now give {new[1]}"
        cause = next((cause for part, cause in CAUSES.items() if part in key), "its structure")
        return f"there is a change in {cause} ({mismatch})"
    return None


def is_optimizer_compatible(saved: dict[str, Any], optimizer: torch.optim.Optimizer) -> bool:
    """torch does not check this, and its fused Adam reads past the end of a smaller moment."""
    groups = optimizer.param_groups
    if [len(g["params"]) for g in saved["param_groups"]] != [len(g["params"]) for g in groups]:
        return False
    return is_finite(saved) and all(
        moment.shape == parameter.shape
        for old, new in zip(saved["param_groups"], groups)
        for index, parameter in zip(old["params"], new["params"])
        for name, moment in saved["state"].get(index, {}).items()
        if name != "step"
    )


def is_finite(state: Any) -> bool:
    return all(tensor.isfinite().all() for tensor in _iterate_tensors(state))


def _iterate_tensors(state: Any) -> Iterator[Tensor]:
    if isinstance(state, Tensor):
        yield state
    elif isinstance(state, dict):
        for part in state.values():
            yield from _iterate_tensors(part)
