"""Deletes the outputs of a run that `--force` replaces."""

import re
from collections.abc import Collection
from pathlib import Path

from mlagents_rcgvf.checkpoints.best_model import SUFFIX
from mlagents_rcgvf.checkpoints.replay_store import DIRECTORY as REPLAY_DIRECTORY
from mlagents_rcgvf.checkpoints.run_paths import RunPaths

BEHAVIOR_FILES = (
    r"checkpoint\.pt|{name}-\d+\.(pt|onnx)|earlier-best-\d+\.onnx|last_replay_buffer\.hdf5"
    r"|diagnosis\.npz|events\.out\.tfevents\..*"
)


def delete_replaced_outputs(run: Path, keep: Collection[Path]) -> None:
    """Delete what training and `rcgvf play` wrote in `run`, except `keep`. Other files stay."""
    outputs = [*run.glob(f"*{SUFFIX}"), run / "play.gif", RunPaths(run).timers]
    for behavior in filter(Path.is_dir, run.iterdir()):
        pattern = re.compile(BEHAVIOR_FILES.format(name=re.escape(behavior.name)))
        outputs += [path for path in behavior.iterdir() if pattern.fullmatch(path.name)]
        outputs += behavior.glob(f"{REPLAY_DIRECTORY}/*.npz")
        outputs.append(run / f"{behavior.name}.onnx")
    kept = {path.resolve() for path in keep}
    for path in outputs:
        if path.resolve() not in kept:
            path.unlink(missing_ok=True)
