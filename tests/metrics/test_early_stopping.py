from unittest.mock import Mock

import pytest
from mlagents.trainers.stats import StatsPropertyType, TensorboardWriter
from studies import write_summary

from mlagents_rcgvf.cli.report.scores import score_run
from mlagents_rcgvf.metrics.early_stopping import EarlyStoppingWriter, StopRule, TargetTracker
from mlagents_rcgvf.metrics.events import read_log
from mlagents_rcgvf.metrics.tags import RETURN
from mlagents_rcgvf.metrics.targets import Target

SETTINGS = {"trainer_type": "ppo", "max_steps": 10**6, "reward_signals": {}, "hyperparameters": {}}


def create_writers(directory, target, hold_steps=0):
    writer = EarlyStoppingWriter(directory, StopRule(target, hold_steps))
    writer.add_property("Game", StatsPropertyType.HYPERPARAMETERS, SETTINGS)
    writer.stop = Mock()
    return writer, TensorboardWriter(str(directory))


def list_stop_flags(writers, summaries):
    """Return whether the run has been stopped after each summary."""
    flags = []
    for summary in summaries:
        write_summary(writers, *summary)
        writers[0].on_add_stat("Game", "Step", summary[0])
        flags.append(writers[0].stop.call_count == 1)
    return flags


def test_five_early_wins_before_250_timeouts_do_not_reach_the_target(tmp_path):
    early = [(10_000, [1] * 5, [20] * 5), *((10_000 * i, []) for i in range(2, 25))]
    timeouts, learned = (250_000, [0] * 250, [1000] * 250), (260_000, [1] * 500, [20] * 500)
    flags = list_stop_flags(create_writers(tmp_path, Target(0.9)), [*early, timeouts, learned])
    assert flags == [False] * 25 + [True]
    assert score_run(Mock(), read_log(tmp_path / "Game"), Target(0.9)).steps_to_target == 260_000


def test_single_win_does_not_reach_the_target(tmp_path):
    summaries = enumerate([[2], [-1] * 30, [2], [1.7] * 3, [1.7], [2]], 1)
    flags = list_stop_flags(create_writers(tmp_path, Target(1.7)), summaries)
    assert flags == [False] * 4 + [True] * 2
    score = score_run(Mock(), read_log(tmp_path / "Game"), Target(1.7))
    assert (score.steps_to_target, score.is_held_at_end) == (5, True)


def create_win_summaries(wins):
    return [(1000 * i, [0] * 10, [100] * 10, [won] * 10) for i, won in enumerate(wins, 1)]


@pytest.mark.parametrize("resume_index", [0, 4])
def test_win_rate_must_hold_also_across_a_resume(tmp_path, resume_index):
    summaries, flags = create_win_summaries([1, 1, 0, 1, 1, 1]), []
    for part in summaries[:resume_index], summaries[resume_index:]:
        flags += list_stop_flags(create_writers(tmp_path, Target(0.8, True), 2000), part)
    assert flags == [False] * 5 + [True]


def test_run_waits_until_other_behaviors_reach_their_max_steps(tmp_path):
    writers = create_writers(tmp_path, Target(0.8, True))
    writers[0].add_property("Other", StatsPropertyType.HYPERPARAMETERS, SETTINGS)
    assert list_stop_flags(writers, create_win_summaries([1, 1])) == [False, False]
    writers[0].on_add_stat("Other", "Step", SETTINGS["max_steps"] + 1)
    writers[0].stop.assert_called_once()


def test_streak_starts_after_the_final_lesson_has_begun():
    tracker = TargetTracker(StopRule(Target(1), final_lessons={"lesson": 2}))
    for step, lesson in enumerate([0, 1, 2, 2, 2], 1):
        tracker.add_summary(step, {RETURN: 1, "lesson": lesson})
    assert tracker.streak_start == 4
