"""Raising `max_steps` of a comparison that has trained."""

import re
import shlex
import shutil
from unittest.mock import Mock

import pytest
from studies import call_main, get_error_line, read_report_csv, write_config

from mlagents_rcgvf.checkpoints.run_paths import RunPaths
from mlagents_rcgvf.cli.compare import command
from mlagents_rcgvf.cli.compare.extension import plan_extensions
from mlagents_rcgvf.cli.compare.job import Job
from mlagents_rcgvf.cli.compare.progress import (
    FINISHED,
    STOPPED,
    UNFINISHED,
    Progress,
    read_progress,
    write_compared_config,
    write_progress,
)
from mlagents_rcgvf.cli.compare.variants import create_variants
from mlagents_rcgvf.cli.configs import read_config
from mlagents_rcgvf.errors import UserError
from mlagents_rcgvf.metrics.targets import Target

CONSTANT = "hyperparameters.learning_rate_schedule=constant"


def create_curriculum_override(measure, behavior):
    criteria = f"{{measure: {measure}, behavior: {behavior}, threshold: 0.5}}"
    lesson_list = f"[{{name: a, value: 1, completion_criteria: {criteria}}}, {{name: b, value: 2}}]"
    return f"environment_parameters.size.curriculum={lesson_list}"


class Study:
    """Runs that count as finished at 600 steps, without any training."""

    def __init__(self, directory, *settings, signals=None):
        self.out, self._file = directory / "out", write_config(directory / "a.yaml")
        self._settings, self._signals = list(settings), signals
        self.runs = []
        for name, config in self._create_variants().items():
            self.runs.append(RunPaths(self.out / name / "seed-0"))
            write_compared_config(self.runs[-1], config)
            write_progress(self.runs[-1], Progress(FINISHED, 1.0))

    def _create_variants(self, *more):
        return create_variants([self._file], self._signals, [], [*self._settings, *more])

    def plan(self, *changes):
        return plan_extensions(self.out, self._create_variants(*changes))

    def get_plan_error(self, *changes):
        with pytest.raises(UserError) as error:
            self.plan(*changes)
        return str(error.value)


@pytest.mark.parametrize(
    ("settings", "expected_names"),
    [
        ([], "learning_rate_schedule, beta_schedule, epsilon_schedule"),
        (["hyperparameters.epsilon=0.1"], "learning_rate_schedule, beta_schedule"),
        ([CONSTANT, "trainer_type=poca", "hyperparameters.beta_schedule=linear"], "beta_schedule"),
        (
            ["trainer_type=sac", "hyperparameters.learning_rate_schedule=linear"],
            "learning_rate_schedule",
        ),
        ([CONSTANT, "hyperparameters.noise_correlation=0.5"], "noise_correlation"),
        ([CONSTANT, "reward_signals.rc_gvf={}"], "rc_gvf.fade"),
        ([CONSTANT, "reward_signals.rc_rnd={strength_decay_steps: 9}"], "rc_rnd.fade"),
        ([CONSTANT, create_curriculum_override("progress", "Lock")], "the curriculum of 'size'"),
    ],
)
def test_error_names_each_schedule_that_depends_on_max_steps(tmp_path, settings, expected_names):
    assert f"sets the rate of {expected_names}. " in Study(tmp_path, *settings).get_plan_error(
        "max_steps=900"
    )


@pytest.mark.parametrize(
    "settings",
    [
        [CONSTANT],
        ["trainer_type=sac"],
        [CONSTANT, "trainer_type=ppo", "even_checkpoints=true"],
        [CONSTANT, "behavioral_cloning={demo_path: a.demo, steps: 100}"],
        [CONSTANT, "reward_signals.rc_gvf={fade: false, strength_decay_steps: 600}"],
        [CONSTANT, "reward_signals.curiosity={}", create_curriculum_override("reward", "Lock")],
    ],
)
def test_other_studies_are_extended(tmp_path, settings):
    study = Study(tmp_path, *settings)
    assert [(run, e.step_ratio) for run, e in study.plan("max_steps=2400").items()] == [
        (study.runs[0], 0.25)
    ]


def test_only_schedules_of_extended_behaviors_block(tmp_path):
    behaviors = ["behaviors.A.reward_signals.rc_gvf={}", "behaviors.B.time_horizon=8"]
    study = Study(tmp_path, CONSTANT, *behaviors, create_curriculum_override("progress", "A"))
    assert list(study.plan("behaviors.B.max_steps=900")) == study.runs
    assert "'size', rc_gvf.fade. " in study.get_plan_error("behaviors.A.max_steps=900")


def test_error_names_only_blocked_variants_and_its_advice_works(tmp_path):
    line = Study(tmp_path, CONSTANT, signals="none,rc_gvf,rc_rnd").get_plan_error("max_steps=900")
    assert f"in {tmp_path / 'out' / 'rc_gvf'}, {tmp_path / 'out' / 'rc_rnd'} cannot" in line

    line = Study(tmp_path, signals="none,rc_gvf").get_plan_error("max_steps=900")
    advice = shlex.split(line.rpartition(": ")[2])
    assert set(advice[::2]) == {"--set"}
    study = Study(tmp_path, *advice[1::2], signals="none,rc_gvf")
    assert list(study.plan("max_steps=900")) == study.runs


def test_lower_max_steps_and_other_changes_are_rejected(tmp_path):
    study = Study(tmp_path)
    assert "max_steps 600, which can be raised, but not lowered to 500" in study.get_plan_error(
        "max_steps=500"
    )
    assert "config: default_settings.summary_freq was 200 and is now 100." in study.get_plan_error(
        "max_steps=900", "summary_freq=100"
    )
    assert study.plan("max_steps=6e2") == {}


def test_a_run_that_reached_its_target_stays_stopped(tmp_path):
    study = Study(tmp_path, CONSTANT)
    (run,) = study.runs
    write_progress(run, Progress(STOPPED, 0.5, Target(3)))
    study.plan("max_steps=1200")[run].apply(run)
    assert read_progress(run) == (STOPPED, 0.25, Target(3)) and not study.plan("max_steps=1200")
    assert [Job(run, 0, until).is_done(is_extended=True) for until in (Target(3), None)] == [
        True,
        False,
    ]


def test_compare_trains_extended_seeds_and_marks_omitted_ones(tmp_path, monkeypatch):
    study = Study(tmp_path, CONSTANT)
    run, omitted_run = study.runs[0], RunPaths(study.out / "a" / "seed-1")
    shutil.copytree(run.root, omitted_run.root)
    monkeypatch.setattr(command, "run_jobs", run_jobs := Mock(return_value={}))
    monkeypatch.setattr(command, "report", Mock())
    arguments = ["--out", study.out, "--seeds", 1, "--set", CONSTANT, "--max-steps", 1200]
    assert call_main("compare", tmp_path / "a.yaml", *arguments) == 0
    assert [job.run for job in run_jobs.call_args.args[0].values()] == [run]
    for extended_run in (run, omitted_run):
        assert read_progress(extended_run) == (UNFINISHED, 0.5, None)
        assert read_config(extended_run.compared_config)["default_settings"]["max_steps"] == 1200


@pytest.mark.slow
def test_extended_study_resumes_at_its_last_step(tmp_path, capsys):
    config, out = write_config(tmp_path / "a.yaml"), tmp_path / "out"
    arguments = ["compare", config, "--out", out, "--seeds", 1, "--set", CONSTANT]
    assert call_main(*arguments) == 0
    run = RunPaths(out / "a" / "seed-0")
    assert call_main(*arguments, "--max-steps", 1200) == 0
    (resumed_at,) = re.findall(r"Resuming training from step (\d+)", run.console_log.read_text())
    assert 600 <= int(resumed_at) < 700
    assert [(row["status"], row["steps"]) for row in read_report_csv(out)] == [(FINISHED, "1200")]
    assert "not lowered to 600" in get_error_line(capsys, *arguments)
