"""`rcgvf compare`."""

import os
import sys
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from filelock import FileLock, Timeout

from mlagents_rcgvf.checkpoints.run_paths import RunPaths
from mlagents_rcgvf.cli.compare import local
from mlagents_rcgvf.cli.compare.extension import Extension, plan_extensions
from mlagents_rcgvf.cli.compare.job import Job
from mlagents_rcgvf.cli.compare.progress import write_compared_config
from mlagents_rcgvf.cli.compare.schedule import TrainFunction, run_jobs
from mlagents_rcgvf.cli.compare.variants import create_variants, encode_directory_name
from mlagents_rcgvf.cli.configs import Config, choose_environment
from mlagents_rcgvf.cli.report.command import report
from mlagents_rcgvf.errors import UserError
from mlagents_rcgvf.metrics.targets import Target

MAX_RUNS = 10_000


def compare(
    configs: list[Path],
    *,
    out: Path,
    seeds: int,
    first_seed: int,
    jobs: int | None,
    signals: str | None,
    grid: list[str],
    settings: list[str],
    max_steps: int | None,
    until: Target | None,
    target: Target | None,
    ray: str | None,
    env: str | None,
    env_args: list[str] | None,
    num_areas: int | None,
) -> None:
    step_override = [f"max_steps={max_steps}"] if max_steps else []
    variants = create_variants(configs, signals, grid, settings + step_override)
    if seeds * len(variants) > MAX_RUNS:
        raise UserError(f"That makes {seeds * len(variants):,} runs; the limit is {MAX_RUNS:,}.")
    for config in variants.values():
        choose_environment(config, env, env_args, num_areas)
    extensions = plan_extensions(out, variants)

    all_jobs = {  # Seed by seed, so that an interrupted comparison has runs of every variant.
        (name, seed): Job(RunPaths(out / encode_directory_name(name) / f"seed-{seed}"), seed, until)
        for seed in range(first_seed, first_seed + seeds)
        for name in variants
    }
    pending_jobs = {
        key: job for key, job in all_jobs.items() if not job.is_done(job.run in extensions)
    }
    failures = (
        _train_jobs(pending_jobs, variants, extensions, out, jobs, ray) if pending_jobs else {}
    )
    if len(failures) < len(all_jobs):
        report(out, until if target is None else target)
    if failures:
        raise UserError(
            f"{len(failures)} of {len(all_jobs)} runs failed: {'; '.join(failures)}. "
            "The same command tries them again."
        )


def _train_jobs(
    pending_jobs: dict[tuple[str, int], Job],
    variants: dict[str, Config],
    extensions: dict[RunPaths, Extension],
    output_directory: Path,
    worker_count: int | None,
    ray: str | None,
) -> dict[str, str]:
    cores_per_run, uses_editor = _validate_variants(
        {name: variants[name] for name, _ in pending_jobs}
    )
    if uses_editor:
        if ray or (worker_count or 1) > 1:
            raise UserError("The Editor plays one run at a time. Pass a build with --env PATH.")
        print("No build is given with --env: press Play in the Unity Editor for each run.")
        worker_count = 1
    output_directory.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        try:
            stack.enter_context(FileLock(output_directory / ".lock", timeout=0))
        except Timeout:
            raise UserError(f"Another rcgvf compare is training in {output_directory}.") from None
        train_job: TrainFunction = local.train_job
        cores = os.cpu_count() or 1
        if ray:
            from mlagents_rcgvf.cli.compare.cluster import connect_to_cluster

            train_job, cores = stack.enter_context(connect_to_cluster(ray, cores_per_run))
        worker_count = min(worker_count or max(cores // cores_per_run, 1), len(pending_jobs))
        for run, extension in extensions.items():
            extension.apply(run)
        jobs = {}
        for (name, seed), job in pending_jobs.items():
            write_compared_config(job.run, variants[name])
            jobs[f"{name}, seed {seed}"] = replace(
                job, is_single_threaded=bool(ray) or worker_count > 1
            )
        print(
            f"Runs to train: {len(jobs)}, {worker_count} at a time, in {output_directory}",
            file=sys.stderr,
        )
        return run_jobs(jobs, train_job, worker_count)


def _validate_variants(variants: dict[str, Config]) -> tuple[int, bool]:
    """Validate the configs. Return the cores per run, and whether any run needs the Editor."""
    # These import torch, which a comparison that is already finished does not need.
    from mlagents_rcgvf.cli.options import check_environment, is_editor, parse_options
    from mlagents_rcgvf.plugin.hooks.announce import trainer_settings

    envs = []
    for name, config in variants.items():
        try:
            options = parse_options(config)
            check_environment(options)
            for trainer in trainer_settings(options).values():
                if not 0 < trainer.summary_freq <= trainer.max_steps:
                    raise UserError(
                        f"With summary_freq {trainer.summary_freq} and max_steps "
                        f"{trainer.max_steps}, no return is ever logged. Add, for example, "
                        f"--set summary_freq={max(trainer.max_steps // 20, 1)}."
                    )
        except UserError as error:
            raise UserError(f"{name}: {error}") from None
        envs.append(options.env_settings)
    return max(env.num_envs for env in envs), any(map(is_editor, envs))
