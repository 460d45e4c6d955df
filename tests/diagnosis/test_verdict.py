"""The rules, on synthetic and recorded curves. tests/end_to_end/test_diagnosis.py trains."""

import json
from pathlib import Path

import numpy as np
import pytest
from complexity import count_executed_lines
from hypothesis import given
from hypothesis import strategies as st
from studies import call_main, get_error_line, write_events

from mlagents_rcgvf.diagnosis.findings import SuspectObservations
from mlagents_rcgvf.diagnosis.history import MAX_RETURN, MIN_RETURN, TrainingHistory
from mlagents_rcgvf.diagnosis.verdict import Status, diagnose_run
from mlagents_rcgvf.metrics import tags
from mlagents_rcgvf.metrics.summaries import TrainerInfo

SUMMARY_FREQ, SUMMARY_COUNT = 10_000, 20
CONSTANT_FLAG = SuspectObservations(unchanged_values=["index 2"])
# A solved game shows these too.
CONVERGED = {tags.ENTROPY: [1.6, 0.01, 0.01], "RC-GVF/Coverage": [100, 400, 400, 400, 400]}
PPO = TrainerInfo(hyperparameter_names=frozenset({"beta"}))
SAC = TrainerInfo(hyperparameter_names=frozenset({"init_entcoef"}))
REPLAY = TrainerInfo(hyperparameter_names=frozenset({"explorer_share", "replay_ratio"}))


def create_summaries(mean, length, worst=None, best=None, count=SUMMARY_COUNT, **others):
    """Each curve is a number, or a few points that are spread evenly over the run."""
    curves = {tags.RETURN: mean, tags.EPISODE_LENGTH: length, MIN_RETURN: worst, MAX_RETURN: best}
    points = {
        tag: np.interp(np.linspace(0, 1, count), np.linspace(0, 1, np.size(x)), np.atleast_1d(x))
        for tag, x in (curves | others).items()
        if x is not None
    }
    actor_steps = SUMMARY_FREQ * (1 - points.get(tags.EXPLORER_STEP_SHARE, 0))
    points[f"{tags.RETURN}_hist"] = actor_steps / (points[tags.EPISODE_LENGTH] + 1)
    return {SUMMARY_FREQ * (i + 1): {tag: x[i] for tag, x in points.items()} for i in range(count)}


def create_win_summaries(win_rates, **others):
    return create_summaries(win_rates, 99, 0, 1, **{tags.WIN_RATE: win_rates}, **others)


def get_verdict(summaries, suspects=CONSTANT_FLAG, is_running=False, trainer=PPO):
    return diagnose_run(TrainingHistory(summaries, trainer), suspects, is_running)


def list_kinds(*arguments, **options):
    return [finding.kind for finding in get_verdict(*arguments, **options).findings]


def truncate(summaries, end_step):
    return {step: summaries[step] for step in summaries if step <= end_step}


def format_findings(verdict):
    return " ".join(map(str, verdict.findings))


SOLVED = {
    "sparse reward": ([0, 0, 1, 1, 1], [119, 119, 25, 25, 25], 0, [0, 1, 1, 1]),
    "reward found at once": ([0.01, 0.2, 1, 1, 1], [119, 100, 20, 20, 20], 0, 1),
    "only a step penalty": ([-1, -0.2, -0.2], [99, 19, 19], -1, -0.2),
    "reward always reached": (1, [400, 20, 20], 1, 1),
    "solved from the start": (1, [21, 20, 20.5], 1, 1),
    "balancing": ([20, 500, 500], [19, 499, 499], 8, [60, 500, 500]),
    "decreasing costs": ([-1200, -200, -200], 199, -1800, [-800, -5, -5]),
    "long-tailed score": ([1, 10, 10], 299, 0, [5, 50, 50]),
    "only penalties to avoid": ([-1, 0, 0], 39, [-20, -1, 0], 0),
}


@pytest.mark.parametrize("curves", SOLVED.values(), ids=SOLVED)
def test_learned_game_has_no_findings_at_any_step(curves):
    summaries = create_summaries(*curves, **CONVERGED)
    verdict = get_verdict(summaries)
    assert (verdict.status, verdict.findings) == (Status.SOLVED, [])
    for step in summaries:
        assert list_kinds(truncate(summaries, step), is_running=True) == []


STUCK = {
    "no reward": ("no reward", 0, 119, 0, 0),
    "only a step penalty": ("no reward", -1, 999, -1, -1),
    "only a survival reward": ("no reward", 0.12, 119, 0.12, 0.12),
    "hazards are avoided": ("avoids penalty", [-0.5, 0, 0], [70, 119, 119], -1, 0),
    "rare wins": ("rare reward", -0.98, 995, -1, 1.5),
    "rare wins among hazards": ("rare reward", [-0.5, 0, 0], [70, 119, 119], -1, 1),
    "random guesses": ("no progress", 0.5, 19, 0, 1),
    "dying is cheaper": ("ending on purpose", [-9, -1.4, -1.4], [79, 3, 3], -12, -1.4),
    "larger reward seen": ("ending on purpose", [0, 0.1, 0.1], [99, 14, 14], 0, [1, 0.1, 0.1]),
    "reward near the start": ("ending on purpose", [0.07, 0.1, 0.1], [60, 4, 4], 0, 0.1),
}


@pytest.mark.parametrize("case", STUCK.values(), ids=STUCK)
def test_stuck_run_lists_its_cause_before_the_symptoms(case):
    cause, *curves = case
    assert list_kinds(create_summaries(*curves), SuspectObservations()) == [cause]
    symptoms = ["entropy collapsed", "coverage stalled", "unchanged value"]
    assert list_kinds(create_summaries(*curves, **CONVERGED)) == [cause, *symptoms]


@given(st.sampled_from([*SOLVED.values(), *(case[1:] for case in STUCK.values())]), st.data())
def test_run_without_wins_is_always_stuck(curves, data):
    summaries = create_summaries(*curves, **{tags.WIN_RATE: 0})
    end_step = data.draw(st.sampled_from(list(summaries)[1:]))
    verdict = get_verdict(truncate(summaries, end_step))
    assert str(verdict).startswith(f"Stuck. No episode has won in {end_step:,} steps.")


@pytest.mark.parametrize(
    ("win_rates", "expected"),
    [
        ([0, 0, 0.2, 0.6], "Still improving. The win rate has risen to 60%. Continue training."),
        ([0] * 19 + [0.9], "Still improving. The win rate reached 80% at step 200,000"),
        (
            [0] * 6 + [1] * 14,
            "since step 70,000, and now wins 100%. It could have stopped at step 90,000.",
        ),
        ([0, 0.8, 0.85, 0.9, 0.99], "The win rate is still rising, so more steps may help."),
        (
            [0] * 6 + [0.85, 0.75] * 7,
            "Solved. It has won about 80% of its episodes or more since step 70,000",
        ),
        ([0, 0.5, 0.5, 0.5], "Stuck. The win rate has levelled off near 50%."),
        (0.02, "Stuck. The agent wins too seldom"),
        ([0, 1, 1, 0, 0], "Stuck. A skill was learned and lost: the win rate was 100% near step"),
    ],
)
def test_verdict_follows_the_win_rate(win_rates, expected):
    assert expected in str(get_verdict(create_win_summaries(win_rates)))


def test_rising_return_is_improving():
    assert get_verdict(create_summaries([1, 2, 6], 99, 0, [3, 9])).status is Status.IMPROVING


def load_recorded_summaries(name):
    """The starter config's summaries on three small games, as columns by tag."""
    columns = json.loads((Path(__file__).parents[1] / "data/summaries.json").read_text())[name]
    rows = zip(*columns.values())
    return {SUMMARY_FREQ * i: dict(zip(columns, row)) for i, row in enumerate(rows, 1)}


def test_crafting_game_that_settles_for_small_rewards():
    summaries = load_recorded_summaries("craft")
    assert "settles for smaller rewards" in str(get_verdict(summaries))
    for step in summaries:
        assert "seldom" not in format_findings(get_verdict(truncate(summaries, step)))

    stalled = create_summaries(
        [-0.2, 0.15, 0.15], 249, -0.25, 0.15, **{tags.WIN_RATE: 0}, **CONVERGED
    )
    final_kinds = list_kinds(stalled)
    assert {"no wins", "coverage stalled", "unchanged value"} <= set(final_kinds)
    assert list_kinds(truncate(stalled, 150_000), is_running=True) == final_kinds


@pytest.mark.parametrize("reports_wins", [True, False])
def test_platformer_that_waits_before_the_first_gap(reports_wins):
    summaries = load_recorded_summaries("platformer")
    for scalars in () if reports_wins else summaries.values():
        del scalars[tags.WIN_RATE]
    verdict = get_verdict(summaries)
    text = format_findings(verdict)
    assert verdict.status is Status.STUCK
    assert "avoids the penalty" in text and "replay_ac" in text and "longer" not in text


def test_penalty_only_game_at_its_best_return():
    verdict = get_verdict(load_recorded_summaries("avoid"))
    assert str(verdict).startswith("Solved. Nothing is wrong") and not verdict.findings


@pytest.mark.parametrize(
    ("explorer_tag", "wins"),
    [(tags.EXPLORER_SUCCESS, {tags.WIN_RATE: 0}), (f"{tags.EXPLORER_RETURN}_max", {})],
)
def test_explorer_result_counts_as_progress_for_a_limited_time(explorer_tag, wins):
    curves = {tags.EXPLORER_STEP_SHARE: 0.5, explorer_tag: [0] * 6 + [1] * 14, **wins}
    summaries = create_summaries(0, 99, 0, 0, **curves)
    early, recent, late = (
        get_verdict(truncate(summaries, step), trainer=REPLAY) for step in (60_000, 90_000, 200_000)
    )
    assert [v.status for v in (early, recent, late)] == [
        Status.STUCK,
        Status.IMPROVING,
        Status.STUCK,
    ]
    assert "The explorer has" in late.explanation and "replay_ratio" in format_findings(late)


@pytest.mark.parametrize(
    ("trainer", "expected"),
    [
        (PPO, {"beta", "strength", "replay_ac"}),
        (SAC, {"init_entcoef", "strength", "replay_ac"}),
        (REPLAY, {"explorer_share"}),
    ],
)
def test_advice_names_only_the_parameters_of_the_trainer(trainer, expected):
    text = format_findings(get_verdict(create_summaries(0, 119, **CONVERGED), trainer=trainer))
    names = "beta", "init_entcoef", "strength", "replay_ac", "explorer_share"
    assert {name for name in names if name in text} == expected


def test_console_warning_is_delayed_longer_while_coverage_grows():
    def find_first_warning_step(coverage):
        summaries = create_summaries(0, 119, count=60, **{"RC-GVF/Coverage": coverage})
        return next(s for s in summaries if list_kinds(truncate(summaries, s), is_running=True))

    assert [find_first_warning_step(x) for x in (400, [100, 6000])] == [100_000, 500_000]


def test_regression_names_its_peak_until_the_return_recovers():
    (finding,) = get_verdict(create_summaries([0, 1, 1, 0.3, 0.3], 49, 0, 1)).findings
    assert "was 1 near step 70,000, and is now 0.3" in finding.problem
    assert list_kinds(create_summaries([0, 1, 1, 0.3, 0.3, 1, 1], 49, 0, 1)) == []


@given(st.integers(0, 10**6), st.floats(0.01, 0.99), st.integers(5, 100))
def test_sampling_noise_is_not_a_regression(seed, probability, episode_count):
    means = np.random.default_rng(seed).binomial(episode_count, probability, 100) / episode_count
    summaries = create_summaries(means, SUMMARY_FREQ / episode_count - 1, 0, 1, count=100)
    assert "lost skill" not in list_kinds(summaries)


@given(st.sampled_from([*SOLVED.values(), *(c[1:] for c in STUCK.values())]), st.integers(-4, 4))
def test_findings_are_invariant_to_reward_scale(curves, exponent):
    mean, length, worst, best = curves
    mean, worst, best = (np.multiply(x, 10.0**exponent) for x in (mean, worst, best))
    scaled = create_summaries(mean, length, worst, best)
    assert list_kinds(scaled) == list_kinds(create_summaries(*curves))


def test_new_lesson_and_self_play_are_not_regressions():
    curves = [0] + [1] * 9 + [0.4] * 10, 49, 0, 1
    assert list_kinds(create_summaries(*curves)) == ["lost skill"]
    lessons = {f"{tags.LESSON_PREFIX}a": [0] * 10 + [1] * 10}
    assert "lost skill" not in list_kinds(create_summaries(*curves, **lessons))
    assert list_kinds(create_summaries(*curves, **{tags.ELO: 1200})) == []


def test_solved_game_without_early_summaries_has_no_findings():
    summaries = {s + 10**6: x for s, x in create_summaries(500, 499, 500, 500).items()}
    history = TrainingHistory(summaries, PPO, start_step=10**6)
    assert history.returns.current == 500 and not diagnose_run(history, CONSTANT_FLAG).findings


def test_diagnosis_executes_a_linear_number_of_lines():
    short, long = (create_win_summaries([0, 1, 1], count=n, **CONVERGED) for n in (200, 1000))
    short_count = count_executed_lines(lambda: get_verdict(short))
    assert count_executed_lines(lambda: get_verdict(long)) <= 5.1 * short_count


def test_doctor_reads_a_behavior_a_run_or_a_directory_of_runs(tmp_path, capsys):
    def run_doctor(path):
        assert call_main("doctor", path) == 0
        return " ".join(capsys.readouterr().out.split())

    for name, summaries in {
        "a/Stuck": create_summaries(0, 119),
        "a/Young": create_summaries(0, 119, count=1),
        "b/Endless": {step: {tags.ENTROPY: 1.0} for step in (10_000, 30_000)},
        "b/Empty": {},
    }.items():
        write_events(tmp_path / name, [(step, 0, scalars) for step, scalars in summaries.items()])
    stuck, young = run_doctor(tmp_path / "a/Stuck"), run_doctor(tmp_path / "a/Young")
    assert "Stuck. No reward has been found: in 200,000 steps" in stuck and "Add rc_gvf" in stuck
    assert "too early" in young and "1." not in young.split("Young")[1]
    assert run_doctor(tmp_path / "a") == f"{stuck} {young}"
    assert "No episode has ended in 30,000 steps" in run_doctor(tmp_path).removeprefix(stuck)

    (tmp_path / "a/Stuck/diagnosis.npz").write_text("")
    assert "diagnosis.npz is corrupt" in run_doctor(tmp_path / "a")
    (tmp_path / "empty").mkdir()
    assert "There are no ML-Agents runs" in get_error_line(capsys, "doctor", tmp_path / "empty")
