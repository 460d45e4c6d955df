"""Games for `player.py`, with the awkward habits that real Unity scenes have."""

import itertools
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from mlagents_envs.base_env import ActionSpec, BehaviorSpec, ObservationSpec, ObservationType
from mlagents_envs.base_env import DimensionProperty as Dim

from rcgvf_envs import catalog

IMAGE = (Dim.NONE, Dim.TRANSLATIONAL_EQUIVARIANCE, Dim.TRANSLATIONAL_EQUIVARIANCE)
SENSORS = {
    "vector": ((3,), (Dim.NONE,)),
    "rays": ((12,), (Dim.NONE,)),
    "stacked": ((6,), (Dim.NONE,)),
    "goal": ((2,), (Dim.NONE,)),
    "camera": ((3, 20, 20), IMAGE),
    "grid": ((2, 20, 20), IMAGE),
    "buffer": ((4, 3), (Dim.VARIABLE_SIZE, Dim.NONE)),
}


class Report(NamedTuple):
    id: int
    obs: list
    reward: float = 0.0
    done: bool = False
    interrupted: bool = False
    group: int = 0
    group_reward: float = 0.0
    blocked: tuple = ()


def behavior_spec(sensors, continuous=0, branches=(3,)):
    kind = {"goal": ObservationType.GOAL_SIGNAL}
    specs = [
        ObservationSpec(*SENSORS[name], kind.get(name, ObservationType.DEFAULT), name)
        for name in sensors
    ]
    return BehaviorSpec(specs, ActionSpec(continuous, tuple(branches)))


@dataclass
class Walker:
    id: int
    period: int
    group: int
    place: int = 0
    age: int = 0
    move: int = 0
    spawning: bool = False


class Game:
    """A corridor: walking `length` cells to the right ends the episode and pays 1.

    The first discrete branch (or the sign of the first continuous action) moves left or right.
    """

    def __init__(
        self,
        seed=0,
        behaviors=("Walker?team=0",),
        agents=4,
        sensors=("vector",),
        continuous=0,
        branches=(3,),
        length=3,
        limit=12,
        new_ids=False,  # Each episode is a newly spawned agent.
        periods=(1,),  # Agents decide every so many steps; at some steps none does.
        lone_endings=False,  # An ending is sent at once, and the next episode starts a step later.
        mortal=False,  # The second agent of each pair dies after one step.
        groups=False,  # Pairs are rewarded as a group.
        masked=False,  # Option 2 of the first branch is never allowed.
        scale=1.0,
        poison=None,  # [step, value]: from then on the last sensor holds the value.
        crash=None,  # [step, path]: quit at that step, unless the file shows that it was done.
    ):
        vars(self).update({name: value for name, value in locals().items() if name != "self"})
        self.spec = behavior_spec(sensors, continuous, branches)
        self.rng = np.random.default_rng(seed)
        self.ids = itertools.count()
        self.clock = 0
        self.walkers = {
            name: [
                Walker(next(self.ids), periods[i % len(periods)], groups * (100 * b + i // 2 + 1))
                for i in range(agents)
            ]
            for b, name in enumerate(behaviors)
        }

    def reset(self):
        for walker in itertools.chain(*self.walkers.values()):
            self.restart(walker)
        self.asked = {name: list(walkers) for name, walkers in self.walkers.items()}
        return {name: [self.report(w) for w in walkers] for name, walkers in self.walkers.items()}

    def restart(self, walker):
        walker.place, walker.age, walker.spawning = 0, 0, False
        if self.new_ids:
            walker.id = next(self.ids)

    def step(self, actions):
        self.clock += 1
        if self.crash and self.clock == self.crash[0] and not Path(self.crash[1]).exists():
            Path(self.crash[1]).touch()
            raise SystemExit(3)
        reports = {}
        for name, walkers in self.walkers.items():
            for walker, action in zip(self.asked[name], actions.get(name, ()), strict=True):
                if self.branches:
                    assert not (self.masked and action.discrete_actions[0] == 2)
                    walker.move = (-1, 1, 0)[action.discrete_actions[0]]
                else:
                    walker.move = 1 if action.continuous_actions[0] > 0 else -1
            due = [w for w in walkers if self.clock % w.period == 0]
            reports[name] = [r for w in due for r in self.advance(w, walkers.index(w))]
            self.asked[name] = [w for w in due if not w.spawning]
        return reports

    def advance(self, walker, index):
        if walker.spawning:
            self.restart(walker)
            yield self.report(walker)
            return
        walker.place, walker.age = max(walker.place + walker.move, 0), walker.age + 1
        won, died = walker.place == self.length, self.mortal and index % 2 == 1
        if won or died or walker.age == self.limit:
            reward = {"group_reward" if self.groups else "reward": float(won)}
            yield self.report(walker, done=True, interrupted=not (won or died), **reward)
            walker.spawning = self.lone_endings
            if walker.spawning:
                return
            self.restart(walker)
        yield self.report(walker)

    def report(self, walker, **outcome):
        obs = [self.scale * self.sense(name, walker.place / self.length) for name in self.sensors]
        if self.poison and self.clock >= self.poison[0]:
            obs[-1][:] = float(self.poison[1])
        blocked = [i == 2 for i in range(sum(self.branches))] if self.masked else ()
        return Report(walker.id, obs, group=walker.group, blocked=blocked, **outcome)

    def sense(self, name, progress):
        values = np.zeros(SENSORS[name][0], np.float32)
        if values.ndim == 3:
            values[0, :, : int(19 * progress) + 1] = 1
        elif name == "buffer":
            rows = self.rng.integers(len(values) + 1)
            values[:rows] = progress + self.rng.random((rows, 3))
        else:
            values[0], values[1] = progress, progress > 0.5
        return values


class BatchedGame:
    """One of our Python environments, behind the protocol."""

    def __init__(self, seed, env, agents=16, name=None):
        self.env = catalog.make(env, agents, seed)
        self.spec, self.name = self.env.spec, f"{name or self.env.behavior_name}?team=0"

    def reset(self):
        return {self.name: [Report(i, obs) for i, obs in enumerate(zip(*self.env.reset()))]}

    def step(self, actions):
        step = self.env.step(
            np.array([a.continuous_actions for a in actions[self.name]], np.float32),
            np.array([a.discrete_actions for a in actions[self.name]], np.int32),
        )
        endings = zip(np.flatnonzero(step.ended), zip(*step.final_obs))
        reports = [Report(i, obs, step.reward[i], True, step.interrupted[i]) for i, obs in endings]
        rewards = step.reward * ~step.ended
        reports += [Report(i, obs, rewards[i]) for i, obs in enumerate(zip(*step.obs))]
        return {self.name: reports}
