"""The paths of a run's files. The light commands use them, so this module imports no torch."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class RunPaths:
    root: Path

    @property
    def configuration(self) -> Path:
        return self.root / "configuration.yaml"

    @property
    def logs(self) -> Path:
        return self.root / "run_logs"

    @property
    def training_status(self) -> Path:
        return self.logs / "training_status.json"

    @property
    def timers(self) -> Path:
        return self.logs / "timers.json"

    # `rcgvf compare` writes the next three.

    @property
    def compared_config(self) -> Path:
        return self.logs / "compared.yaml"

    @property
    def console_log(self) -> Path:
        return self.logs / "console.log"

    @property
    def progress(self) -> Path:
        return self.logs / "progress.json"

    def find_checkpoints(self) -> list[Path]:
        """Return the latest checkpoint of each behavior."""
        return sorted(self.root.glob("*/checkpoint.pt"))
