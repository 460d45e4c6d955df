"""The leaves of nested Dict and Tuple spaces."""

from collections.abc import Iterator
from typing import Any

from gymnasium import spaces

from rcgvf_envs.batched import EnvError

Path = tuple[str | int, ...]

MAX_VALUES = 2**21  # In one leaf, once it is one-hot.
_LEAVES = (spaces.Box, spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary)


def leaves(space: spaces.Space, role: str, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    """Each plain space in `space` with the keys that lead to it. `role` is for messages."""
    where = f"The {role} space" + "".join(f"[{key!r}]" for key in path)
    if isinstance(space, spaces.Dict | spaces.Tuple):
        if not len(space):
            raise EnvError(f"{where} is empty.")
        for key in space.keys() if isinstance(space, spaces.Dict) else range(len(space)):
            yield from leaves(space[key], role, (*path, key))  # type: ignore[index]
    elif not isinstance(space, _LEAVES):
        raise EnvError(
            f"{where} is a {type(space).__name__}, which ML-Agents cannot take. Wrap the "
            "environment to leave only Box, Discrete, MultiDiscrete, MultiBinary, Dict and Tuple."
        )
    elif not 0 < (size := spaces.flatdim(space)) <= MAX_VALUES:
        raise EnvError(f"{where} has {size:,} values; it must have from 1 to {MAX_VALUES:,}.")
    else:
        yield path, space


def assemble(space: spaces.Space, values: Iterator[Any]) -> Any:
    """The element of `space` whose leaves, in the order of `leaves`, are `values`."""
    if isinstance(space, spaces.Dict):
        return {key: assemble(part, values) for key, part in space.items()}
    if isinstance(space, spaces.Tuple):
        return tuple(assemble(part, values) for part in space)
    return next(values)
