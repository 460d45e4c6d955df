"""Finds the runs below a directory, and groups the seeds of each variant."""

import re
from collections import Counter, defaultdict
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from mlagents_rcgvf.checkpoints.run_paths import RunPaths
from mlagents_rcgvf.cli.compare.progress import read_progress
from mlagents_rcgvf.cli.configs import ensure_block, read_config
from mlagents_rcgvf.errors import UserError
from mlagents_rcgvf.metrics.events import EVENT_FILE_PATTERN

SEED_SUFFIX_PATTERN = re.compile(r"(.*?)[-_ /]*seed[-_ =]?(\d+)", re.IGNORECASE | re.DOTALL)
NUMBER_SUFFIX_PATTERN = re.compile(r"[-_ /]*\d+$")


class Run(NamedTuple):
    variant: str
    name: str
    seed: int | None
    status: str  # Empty unless `rcgvf compare` trained it.
    behavior_directories: list[Path]


def find_runs(root: Path) -> list[Run]:
    behaviors = defaultdict(set)
    for file in root.rglob(EVENT_FILE_PATTERN):
        behaviors[file.parent.parent].add(file.parent)
    if not behaviors or root.parent in behaviors.keys() - {root}:
        raise UserError(
            f"There are no ML-Agents runs in {root}. Give the directory that holds them, such "
            "as 'results'."
        )
    runs, groups = [], defaultdict(list)
    for path in sorted(behaviors, key=_get_natural_sort_key):
        paths = RunPaths(path)
        name = path.resolve().name if path == root else path.relative_to(root).as_posix()
        status = ""
        if paths.compared_config.exists():
            name, status = unquote(name), read_progress(paths).status
        seed: int | None
        if match := SEED_SUFFIX_PATTERN.fullmatch(name):
            stem, seed, settings = match[1] or root.resolve().name, int(match[2]), ""
        else:
            stem = NUMBER_SUFFIX_PATTERN.sub("", name) or name
            seed, settings = _read_seed_and_settings(paths)
        groups[stem, settings].append(Run(stem, name, seed, status, sorted(behaviors[path])))

    stem_counts = Counter(stem for stem, _ in groups)
    for (stem, settings), members in groups.items():
        is_unambiguous = not settings or (stem_counts[stem] == 1 and len(members) > 1)
        variant = stem if is_unambiguous else ", ".join(run.name for run in members)
        runs += [run._replace(variant=variant) for run in members]
    return runs


def _read_seed_and_settings(run: RunPaths) -> tuple[int | None, str]:
    """`ppo_1` and `ppo_2` may be seeds or sizes. Only their saved configs distinguish these."""
    try:
        config = read_config(run.configuration)
        env = ensure_block(config, "env_settings")
    except UserError:
        return None, str(run.root)
    seed = env.pop("seed", -1)
    env.pop("base_port", None)
    settings = [config.get(key) for key in ("behaviors", "environment_parameters")]
    return None if seed == -1 else seed, repr([env, settings])


def _get_natural_sort_key(path: Path) -> list:
    """Sort seed-2 before seed-10."""
    parts = re.split(r"(\d+(?:\.\d+)?)", path.as_posix())
    return [float(part) if i % 2 else part for i, part in enumerate(parts)]
