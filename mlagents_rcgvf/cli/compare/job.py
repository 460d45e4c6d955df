"""One run of a comparison."""

from dataclasses import dataclass

from mlagents_rcgvf.checkpoints.run_paths import RunPaths
from mlagents_rcgvf.cli.compare.progress import FINISHED, STOPPED, read_progress
from mlagents_rcgvf.metrics.targets import Target


@dataclass(frozen=True)
class Job:
    run: RunPaths
    seed: int
    until: Target | None
    is_single_threaded: bool = False

    def is_done(self, is_extended: bool = False) -> bool:
        """A run continues if `until` or `max_steps` is now higher than when it ended."""
        status, _, reached = read_progress(self.run)
        if reached is None:  # If the status is STOPPED, the config's `stop_when` ended the run.
            return status == STOPPED or (status == FINISHED and not is_extended)
        until = self.until
        return until is not None and until.tag == reached.tag and until.value <= reached.value
