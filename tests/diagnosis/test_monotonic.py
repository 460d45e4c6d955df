import numpy as np
import pytest
from mlagents_envs.base_env import DecisionSteps, TerminalSteps
from scripted_game import behavior_spec

from mlagents_rcgvf.diagnosis import monotonic
from rcgvf_envs import catalog
from rcgvf_envs.adapter import MLAgentsEnv

AGENTS = np.arange(3)
NO_REPORTS = {"growing": [], "falling": [], "report_count": 0}


def run_detector(value, length=5, new_ids=False, lesson=None):
    """Index 2 of the sensor `vector` is `value(step, step of the episode)`."""
    detector = monotonic.MonotonicValueDetector(behavior_spec(["camera", "rays", "vector"]))
    report_count = 0

    def observe(step, age):
        vector = np.zeros((len(AGENTS), 3))
        vector[:, 2] = value(step, age)
        return [None, np.ones((len(AGENTS), 12)), vector]

    for step in range(300):
        if lesson and step % lesson == 0:
            detector.restart()
        ids, age = AGENTS + new_ids * len(AGENTS) * (step // length), step % length
        ended = (ids - new_ids * len(AGENTS))[: len(AGENTS) * (step > 0 and age == 0)]
        terminals = TerminalSteps(observe(step, length), None, None, ended, None, None)
        decisions = DecisionSteps(observe(step, age), None, ids, None, None, None)
        report_count += detector.add_steps(0, decisions, terminals)
    return {
        "growing": detector.increasing,
        "falling": detector.decreasing,
        "report_count": report_count,
    }


@pytest.mark.parametrize(
    "value, game, trend",
    [
        (lambda step, age: 0.02 * step, {}, "growing"),
        (lambda step, age: 0.02 * step, {"new_ids": True}, "growing"),
        (lambda step, age: 0.02 * step, {"length": 10**9}, "growing"),
        (lambda step, age: 100 * AGENTS + step // 15, {}, "growing"),
        (lambda step, age: 1000 - step, {}, "falling"),
    ],
    ids=["clock", "respawning", "endless episode", "own scores", "countdown"],
)
def test_monotonic_value_is_reported_once(monkeypatch, value, game, trend):
    monkeypatch.setattr(monotonic, "READING_INTERVAL_STEPS", 20)
    assert run_detector(value, **game) == NO_REPORTS | {
        trend: ["index 2 of sensor 'vector'"],
        "report_count": 1,
    }


@pytest.mark.parametrize(
    "value, game",
    [
        (lambda step, age: age, {}),
        (lambda step, age: age + 0.001 * step, {"new_ids": True}),
        (lambda step, age: np.sin(step / 10 + AGENTS), {}),
        (lambda step, age: step // 15, {"lesson": 15}),
    ],
    ids=["timer", "timer from a drifting start", "position that is never reset", "lesson"],
)
def test_other_values_are_not_reported(value, game):
    assert run_detector(value, **game) == NO_REPORTS


@pytest.mark.slow
@pytest.mark.parametrize("name", ["hallway", "pyramids"])
def test_the_built_in_games_raise_no_warning(name):
    env = MLAgentsEnv(catalog.make(f"builtin:{name}", 2, 0))
    ((behavior, spec),) = env.behavior_specs.items()
    detector, rng = monotonic.MonotonicValueDetector(spec), np.random.default_rng(0)
    env.reset()
    for _ in range(8000):
        detector.add_steps(0, *env.get_steps(behavior))
        action = spec.action_spec.empty_action(2)
        action.discrete[:] = rng.integers(5, size=(2, 1))
        env.set_actions(behavior, action)
        env.step()
    assert (
        min(trace.reading_count for trace in detector._running[0].values())
        > monotonic.MIN_CHANGE_COUNT
    )
    assert detector.increasing == detector.decreasing == []
