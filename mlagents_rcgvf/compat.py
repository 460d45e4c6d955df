"""Attaches to ML-Agents, and checks each attachment against the installed version.

Where the plugin chooses the class, subclass it with `checked` and `override`. Otherwise `wrap`.
"""

import functools
import inspect
from collections.abc import Callable
from importlib.metadata import version
from typing import Any, TypeVar

from mlagents_envs import timers

from mlagents_rcgvf.errors import UserError

TESTED_VERSION = "1.1.0"  # Of mlagents.
T = TypeVar("T")

incompatibilities: list[str] = []
_wrappers: set[Callable] = set()
_overrides: set[Any] = set()


def check_signature(owner: Any, name: str, parameters: str) -> bool:
    """Return whether `owner.name` exists and starts with `parameters`, and record a mismatch.

    It does not raise: ML-Agents swallows a plugin's errors, and a run that does not use the plugin
    must continue.
    """
    expected = parameters.split()
    target = inspect.unwrap(_get_function(owner, name))
    if getattr(target, "__module__", None) == timers.__name__:  # @timed hides the signature.
        target = inspect.getclosurevars(target).nonlocals.get("func", target)
    if callable(target) and list(inspect.signature(target).parameters)[: len(expected)] == expected:
        return True
    incompatibilities.append(f"{owner.__name__}.{name}({', '.join(expected)})")
    return False


def require_compatible_version() -> None:
    if incompatibilities:
        raise UserError(
            f"mlagents-rcgvf does not fit mlagents {version('mlagents')}, which has no "
            f"{', '.join(incompatibilities)}. Upgrade mlagents-rcgvf, or install "
            f"mlagents {TESTED_VERSION}."
        )


def override(method: T) -> T:
    """Mark a method of a `checked` class that replaces a method of ML-Agents."""
    _overrides.add(method)
    return method


def is_override(owner: type, name: str) -> bool:
    function = _get_function(owner, name)
    return callable(function) and function in _overrides


def checked(subclass: type[T]) -> type[T]:
    """Record each `override` that the base class lacks, or has with other parameters."""
    for name in vars(subclass):
        if is_override(subclass, name):
            parameters = inspect.signature(_get_function(subclass, name)).parameters
            bases = [base for base in subclass.__bases__ if hasattr(base, name)]
            base = next(iter(bases), subclass.__bases__[0])
            expected = " ".join(parameters)
            if isinstance(inspect.getattr_static(base, name, None), staticmethod):
                expected = expected.removeprefix("self")
            check_signature(base, name, expected)
    return subclass


def wrap(owner: Any, name: str, parameters: str, wrapper: Callable) -> None:
    """Send every call of `owner.name` to `wrapper(original, ...)`."""
    if not check_signature(owner, name, parameters):
        return
    original = getattr(owner, name)
    if original in _wrappers:  # The result would depend on the order of installation.
        raise RuntimeError(f"{owner.__name__}.{name} is wrapped already.")

    @functools.wraps(original, updated=())
    def call(*args: Any, **kwargs: Any) -> Any:
        return wrapper(original, *args, **kwargs)

    _wrappers.add(call)
    static = isinstance(inspect.getattr_static(owner, name), staticmethod)
    setattr(owner, name, staticmethod(call) if static else call)


def _get_function(owner: Any, name: str) -> Any:
    member = getattr(owner, name, None)
    return member.fget if isinstance(member, property) else member


class Patched:
    """A proxy of a module or object, with some attributes replaced. The original is unchanged."""

    def __init__(self, original: Any, **replacements: Any):
        self._original = original
        vars(self).update(replacements)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._original, name)
