import re
from functools import partial

import numpy as np
import pytest
from complexity import count_executed_lines, measure_peak_bytes
from hypothesis import given
from hypothesis import strategies as st
from studies import call_main, read_report_csv
from training import create_behavior_config, create_player_arguments, train

from mlagents_rcgvf.metrics.history import EpisodeHistory, ReturnHistory, SuccessHistory
from mlagents_rcgvf.metrics.summaries import TrainerInfo, normalize_scalars
from mlagents_rcgvf.metrics.tags import (
    EPISODE_LENGTH,
    EXPLORER_STEP_SHARE,
    GROUP_RETURN,
    RETURN,
    WIN_RATE,
)

WIN_LENGTH, LOSS_LENGTH = 10, 200


def simulate_summaries(win_rate, agent_count, horizon, summary_freq):
    """Return what ML-Agents logs for agents that either win early or time out."""
    rng = np.random.default_rng(0)
    ages = np.zeros(agent_count, int)
    ends = np.where(rng.random(agent_count) < win_rate, WIN_LENGTH, LOSS_LENGTH)
    step, returns, lengths, summaries = 0, [], [], {}
    for _ in range(1000):
        ages += 1
        lengths += list(ages[ages == ends] - 1)  # Before the trainer gets any of the trajectories.
        for i in np.flatnonzero((ages == ends) | (ages % horizon == 0)):
            previous_step, step = step, step + (ages[i] - 1) % horizon + 1
            if step // summary_freq > previous_step // summary_freq:
                summary = {RETURN: np.mean(returns)} if returns else {}
                summary[f"{RETURN}_hist"] = len(returns)
                if lengths:
                    summary[EPISODE_LENGTH] = np.mean(lengths)
                    summary[f"{EPISODE_LENGTH}_hist"] = len(lengths)
                    summary[WIN_RATE] = np.mean(np.less(lengths, WIN_LENGTH))
                summaries[step - step % summary_freq], returns, lengths = summary, [], []
            if ages[i] == ends[i]:
                returns.append(ages[i] == WIN_LENGTH)
                ages[i], ends[i] = 0, WIN_LENGTH if rng.random() < win_rate else LOSS_LENGTH
    return summaries


def create_summary(mean, count, length=10):
    return {RETURN: mean, f"{RETURN}_hist": count, EPISODE_LENGTH: length - 1}


@pytest.mark.parametrize(("horizon", "summary_freq"), [(16, 2000), (64, 10_000), (200, 50_000)])
@pytest.mark.parametrize("win_rate", [0.02, 0.3, 0.95])
def test_synchronized_timeouts_do_not_bias_the_means(win_rate, horizon, summary_freq):
    summaries = simulate_summaries(win_rate, 256, horizon, summary_freq)
    for history in ReturnHistory(summaries), SuccessHistory(summaries):
        assert history.compute_final_mean() == pytest.approx(win_rate, abs=0.1)
        assert max(history.means.values()) == pytest.approx(win_rate, abs=0.12)


@given(st.lists(st.tuples(*[st.integers(1, 9)] * 4), min_size=1, max_size=10))
def test_means_match_an_exhaustive_search(intervals):
    """An interval is (steps taken, episode count, episode steps, value sum)."""
    totals, history = np.cumsum([(0,) * 4, *intervals], 0), EpisodeHistory()
    for end, interval in enumerate(intervals, 1):
        history.add_totals(end, *interval)
        steps, running = totals[: end + 1, 0], totals[: end + 1, 0] - totals[: end + 1, 2]
        min_steps = running[steps + running >= steps[-1]].max(initial=0)
        fair_means = [
            value_sum / count
            for taken, count, ended, value_sum in totals[end] - totals[:end]
            if 0.8 * taken <= ended <= 1.25 * taken and taken >= min_steps and count >= 5
        ]
        assert history.means.get(end) == (pytest.approx(fair_means[-1]) if fair_means else None)


@given(st.lists(st.floats(0, 0.9), min_size=1, max_size=8))
def test_explorer_steps_are_excluded(shares):
    summaries = {
        1000 * i: create_summary(i, 100 * (1 - share)) | {EXPLORER_STEP_SHARE: share}
        for i, share in enumerate(shares, 1)
    }
    assert ReturnHistory(summaries).means == pytest.approx({s: s / 1000 for s in summaries})


def test_explorer_steps_are_excluded_in_a_summary_without_episodes():
    summaries = {1000: {EXPLORER_STEP_SHARE: 1.0}, 2000: create_summary(3, 100)}
    assert ReturnHistory(summaries).means == {2000: 3}
    assert ReturnHistory(summaries | {1000: {}}).means == {}


def test_win_rate_starts_when_the_game_first_reports_it():
    summaries = {1000 * i: create_summary(0, 100) for i in range(1, 50)}
    summaries[50_000] = create_summary(0, 100) | {WIN_RATE: 0.5}
    assert SuccessHistory(summaries).means == {50_000: 0.5}


@pytest.mark.parametrize("count", [100, 200], ids=["fair", "never fair"])
def test_cost_of_a_summary_hardly_depends_on_the_history_length(count):
    summary, costs = create_summary(1, count), []
    for length in (500, 5000):
        history = ReturnHistory({1000 * i: summary for i in range(1, length)})
        calls = [partial(history.add_summary, 1000 * (length + i), summary) for i in range(4)]
        peak_bytes = min(map(measure_peak_bytes, calls[:3]))  # One call may resize a list.
        costs.append(np.array([peak_bytes, count_executed_lines(calls[3])]))
    assert (costs[1] < 2 * costs[0]).all()


def test_group_return_is_weighted_by_the_agents_that_received_it():
    logged = {RETURN: -0.5, f"{RETURN}_hist": 4, GROUP_RETURN: 2, f"{GROUP_RETURN}_hist": 3}
    logged["Policy/Extrinsic Reward"] = 9  # Includes the teammates' individual rewards.
    assert normalize_scalars(logged, "Game", TrainerInfo("poca", 1))[RETURN] == -0.5 + 2 * 3 / 4


@pytest.mark.parametrize("trainer", ["ppo", "fast_ppo", "sac", "poca"])
def test_report_and_play_agree_on_a_game_with_only_group_rewards(tmp_path, capsys, trainer):
    config = create_behavior_config(trainer, {"extrinsic": {"strength": 0.5}}, max_steps=200)
    run = train(
        tmp_path, config, *create_player_arguments(tmp_path, groups=True, length=1, limit=1000)
    )
    assert set(run.read_curves()[RETURN]) == {0}
    assert call_main("report", run.directory, "--target", 1) == 0
    (row,) = read_report_csv(run.directory)
    assert (row["final_return"], row["reached"]) == ("1", "yes")  # Every episode is won.
    assert call_main("play", run.directory, "--episodes", 8) == 0
    assert re.search(r"return +1\.000", capsys.readouterr().out)
