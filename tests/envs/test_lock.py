import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import hadamard
from unity_reference import act

from rcgvf_envs.batched import EnvError
from rcgvf_envs.catalog import make


def unmix(obs):
    return obs @ hadamard(obs.shape[1]) / obs.shape[1]


def episode(env, right_steps):
    """Reads the row from the observation, and errs once, after `right_steps` steps."""
    obs, steps = env.reset(), []
    for column in range(env.horizon):
        rows = unmix(obs[0])[:, :2].argmax(axis=1)
        actions = env.combination[rows, column] + (column == right_steps)
        steps.append(act(env, actions % env.spec.action_spec.discrete_branches[0]))
        obs = steps[-1].obs
    return steps


def test_the_right_actions_return_nine_on_the_published_lock():
    env = make("builtin:lock", 4, seed=0)
    assert env.spec.observation_specs[0].shape == (128,)
    assert tuple(env.spec.action_spec) == (0, (10,))
    steps = episode(env, right_steps=100)
    assert sum(step.reward for step in steps) == pytest.approx([9] * 4, abs=1e-4)
    assert steps[-1].stats == {"Lock/Farthest Column": [100] * 4, "Lock/Success": [1] * 4}
    assert unmix(steps[-1].final_obs[0])[:, 3:].argmax(axis=1).tolist() == [100] * 4


@given(st.data(), st.integers(2, 30), st.integers(2, 12))
def test_one_wrong_action_is_final_and_ends_the_costs(data, horizon, actions):
    right_steps = data.draw(st.integers(0, horizon - 1))
    env = make("builtin:lock", 2, 0, [f"horizon={horizon}", f"actions={actions}"])
    steps = episode(env, right_steps)
    expected = [-1 / (horizon - 1)] * right_steps + [0] * (horizon - right_steps)
    assert [step.reward[0] for step in steps] == pytest.approx(expected)
    assert [step.ended[0] for step in steps] == [False] * (horizon - 1) + [True]
    assert not steps[-1].interrupted.any()
    assert steps[-1].stats == {"Lock/Farthest Column": [right_steps] * 2, "Lock/Success": [0] * 2}
    assert unmix(steps[-1].final_obs[0])[:, :3].argmax(axis=1).tolist() == [2, 2]


def test_the_farthest_column_is_the_runs_record():
    env = make("builtin:lock", 1, 0, ["horizon=10"])
    records = [episode(env, steps)[-1].stats["Lock/Farthest Column"] for steps in (4, 1, 7)]
    assert records == [[4], [4], [7]]


def test_observations_are_mixed_one_hots_with_noise_and_clean_padding():
    state = unmix(make("builtin:lock", 2000, seed=0).reset()[0])
    assert state.mean(axis=0)[:5] == pytest.approx([0.5, 0.5, 0, 1, 0], abs=0.04)
    assert state.std(axis=0)[2:104] == pytest.approx(0.1, abs=0.01)
    assert state[:, 104:] == pytest.approx(0, abs=1e-5)


def test_the_right_action_leads_to_either_live_row():
    env = make("builtin:lock", 2000, 0, ["horizon=3"])
    first, second, _ = episode(env, right_steps=3)
    rows = [unmix(step.obs[0])[:, :3].argmax(axis=1) for step in (first, second)]
    _, counts = np.unique(rows, axis=1, return_counts=True)
    assert counts == pytest.approx([500] * 4, abs=70)


def test_workers_of_a_run_share_the_combination_and_nothing_else():
    worker, colleague, other_run = (make("builtin:lock", 1, seed) for seed in (7000, 7003, 8000))
    assert (worker.combination == colleague.combination).all()
    assert (worker.combination == other_run.combination).mean() < 0.2
    assert not np.allclose(worker.reset()[0], colleague.reset()[0])


@pytest.mark.parametrize(
    "word", ["horizon=1", "horizon=1001", "horizon=2.5", "actions=true", "actions=many", "actions="]
)
def test_sizes_out_of_range_are_refused(word):
    with pytest.raises(EnvError, match=f"{word.split('=')[0]} must be a whole number from 2 to"):
        make("builtin:lock", 1, 0, [word])
