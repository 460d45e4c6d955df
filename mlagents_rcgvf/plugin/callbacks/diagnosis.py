"""Runs diagnosis during training: reads each summary, draws the maps and logs the findings."""

from collections.abc import Sequence
from pathlib import Path

from mlagents.trainers.env_manager import EnvironmentStep
from mlagents.trainers.stats import StatsSummary, StatsWriter
from mlagents_envs.logging_util import get_logger

from mlagents_rcgvf.checkpoints.run_directory import RunDirectory
from mlagents_rcgvf.compat import checked, override
from mlagents_rcgvf.diagnosis.coverage_tracker import CoverageTracker
from mlagents_rcgvf.diagnosis.findings import Finding, SuspectObservations, check_monotonic_values
from mlagents_rcgvf.diagnosis.history import TrainingHistory, select_used_scalars
from mlagents_rcgvf.diagnosis.monotonic import MonotonicValueDetector
from mlagents_rcgvf.diagnosis.state import (
    FILE_NAME,
    DiagnosisState,
    read_diagnosis_state,
    write_diagnosis_state,
)
from mlagents_rcgvf.diagnosis.verdict import Status, Verdict, diagnose_run
from mlagents_rcgvf.errors import UserError
from mlagents_rcgvf.metrics.summaries import Scalars, TrainerInfo, convert_summary
from mlagents_rcgvf.plugin.callbacks import Callback, select_steps
from mlagents_rcgvf.plugin.hooks.tensorboard import DeferredTensorboardWriter, MapWriter
from mlagents_rcgvf.trainers.common.managed_trainer import ManagedTrainer

# A check reads every summary. Geometric intervals keep the total cost linear in their number.
CHECK_STEP_RATIO = 1.05

logger = get_logger(__name__)


@checked
class DiagnosisCallback(StatsWriter, Callback):
    """For one behavior. Create it once the trainer is loaded and the directory is writable."""

    def __init__(
        self,
        trainer: ManagedTrainer,
        directory: RunDirectory,
        writers: Sequence[DeferredTensorboardWriter],
    ):
        self._trainer, self._map_writer = trainer, MapWriter(writers)
        self._trainer_info = TrainerInfo.from_settings(trainer.trainer_settings.as_dict())
        self._behavior_directory, spec = Path(trainer.artifact_path), trainer.policy.behavior_spec
        self._monotonic_detector = MonotonicValueDetector(spec)
        self._trackers = {
            str(provider.name): CoverageTracker(spec, provider.signal.model)
            for provider in trainer.mixer.bonus_providers.values()
        }
        self._summaries: dict[int, Scalars] = {}
        self._logged_kinds: set[str] = set()
        self._last_check_step = 0
        if trainer.model_saver.has_resumed:
            self._load_state()
        else:  # After --force, an early kill must not leave the old run's state to be resumed.
            with directory.writing():
                self._save_state()
        trainer.model_saver.save_callbacks.append(self._save_state)

    def on_policy_added(self) -> None:
        """Each team of the behavior creates new signals."""
        for provider in self._trainer.mixer.bonus_providers.values():
            provider.signal.observer = self._trackers[provider.name]

    def on_steps(self, step_infos: list[EnvironmentStep]) -> None:
        for steps in select_steps(self._trainer, step_infos):
            if self._monotonic_detector.add_steps(*steps):
                self._log_new_findings(check_monotonic_values(self._get_suspects()))

    def on_lesson_change(self) -> None:
        self._monotonic_detector.restart()

    def on_training_end(self) -> None:
        verdict = self._check_run(is_running=False)
        if verdict.status in (Status.SOLVED, Status.IMPROVING):  # Findings explain the others.
            logger.info(f"{self._trainer.brain_name}: {verdict}")

    @override
    def write_stats(self, category: str, values: dict[str, StatsSummary], step: int) -> None:
        if category != self._trainer.brain_name:
            return
        scalars = convert_summary(values, category, self._trainer_info)
        self._summaries[step] = select_used_scalars(scalars)
        if step >= self._last_check_step * CHECK_STEP_RATIO:
            self._last_check_step = step
            self._check_run(is_running=True)
        renderers = {f"{name}/Map": tracker.pop_image for name, tracker in self._trackers.items()}
        self._map_writer.write_if_due(category, step, renderers)

    def _check_run(self, is_running: bool) -> Verdict:
        # A run that was resumed without its diagnosis state lacks its earlier summaries.
        start_step = max(min(self._summaries, default=0) - self._trainer.summary_freq, 0)
        history = TrainingHistory(self._summaries, self._trainer_info, start_step)
        verdict = diagnose_run(history, self._get_suspects(), is_running)
        self._log_new_findings(verdict.findings)
        return verdict

    def _log_new_findings(self, findings: Sequence[Finding]) -> None:
        for finding in findings:
            if finding.kind not in self._logged_kinds:
                self._logged_kinds.add(finding.kind)
                logger.warning(f"{self._trainer.brain_name}: {finding}")

    def _get_suspects(self) -> SuspectObservations:
        monotonic = self._monotonic_detector.increasing, self._monotonic_detector.decreasing
        if tracker := next(iter(self._trackers.values()), None):
            detector = tracker.constant_detector
            return SuspectObservations(*monotonic, detector.list_sensors(), detector.list_values())
        return SuspectObservations(*monotonic)

    def _save_state(self) -> None:
        trackers = {name: tracker.state_dict() for name, tracker in self._trackers.items()}
        state = DiagnosisState(self._get_suspects(), self._summaries, trackers)
        write_diagnosis_state(self._behavior_directory, state)

    def _load_state(self) -> None:
        """Suspect observations are not restored, since the game may have been fixed."""
        try:
            if state := read_diagnosis_state(self._behavior_directory):
                step = self._trainer.get_step
                self._summaries = {s: x for s, x in state.summaries.items() if s <= step}
                for name in state.trackers.keys() & self._trackers.keys():
                    self._trackers[name].load_state_dict(state.trackers[name])
        except (UserError, KeyError, RuntimeError):  # A missing array, or one of another shape.
            logger.warning(
                f"{self._behavior_directory / FILE_NAME} is corrupt or incompatible. Coverage and "
                "the map start again. Training is not affected."
            )
