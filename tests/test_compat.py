"""How the plugin attaches to ML-Agents."""

import inspect
import pkgutil
import re
from importlib import import_module
from pathlib import Path

import pytest
from mlagents.trainers.trainer.rl_trainer import RLTrainer

import mlagents_rcgvf
from mlagents_rcgvf import compat
from mlagents_rcgvf.errors import UserError


def test_nothing_is_wrapped_twice():
    class Trainer:
        def advance(self): ...

    class Child(Trainer): ...

    compat.wrap(Trainer, "advance", "self", print)
    for owner in (Trainer, Child):
        with pytest.raises(RuntimeError, match="advance is wrapped already"):
            compat.wrap(owner, "advance", "self", print)


def test_an_override_that_mlagents_would_not_call_is_refused(monkeypatch):
    monkeypatch.setattr(compat, "incompatibilities", [])

    @compat.checked
    class Trainer(RLTrainer):
        @compat.override
        def advance(self): ...

        @compat.override
        def _write_summary(self, renamed): ...

        @staticmethod
        @compat.override
        def removed(): ...

        def new_method(self): ...

    missing = r"has no RLTrainer._write_summary\(self, renamed\), RLTrainer.removed\(\)\. "
    with pytest.raises(UserError, match=missing):
        compat.require_compatible_version()


def test_every_override_of_mlagents_is_checked():
    modules = [
        import_module(module.name)
        for module in pkgutil.walk_packages(mlagents_rcgvf.__path__, "mlagents_rcgvf.")
    ]
    classes = {
        member
        for module in modules
        for member in vars(module).values()
        if isinstance(member, type) and member.__module__ == module.__name__
    }
    overrides = [
        (cls, name)
        for cls in classes
        for name, member in vars(cls).items()
        if (inspect.isroutine(member) or isinstance(member, property))
        and not name.startswith("__")
        and any(name in vars(base) for base in cls.__mro__ if is_from_mlagents(base))
    ]
    assert len(overrides) > 40 and not compat.incompatibilities
    unchecked = [f"{c.__name__}.{name}" for c, name in overrides if not compat.is_override(c, name)]
    undecorated = {c.__name__ for c, _ in overrides if "@checked" not in inspect.getsource(c)}
    assert not unchecked and not undecorated


def is_from_mlagents(cls):
    return cls.__module__.split(".")[0] in ("mlagents", "mlagents_envs")


def test_imports_point_one_way():
    layers = [
        ["errors", "files", "compat"],
        ["core"],
        ["rollouts", "settings", "metrics"],
        ["signals"],
        ["trainers"],
        ["diagnosis", "checkpoints", "transport"],
        ["plugin"],
        ["cli"],
    ]
    rank = {package: index for index, layer in enumerate(layers) for package in layer}
    root = Path(mlagents_rcgvf.__file__).parent
    violations = [
        f"{path.relative_to(root)} imports {imported}"
        for path in root.rglob("*.py")
        for imported in re.findall(r"from mlagents_rcgvf\.(\w+)", path.read_text("utf-8"))
        if rank[imported] > rank[path.relative_to(root).parts[0].removesuffix(".py")]
    ]
    assert not violations
