"""Takes over from `run_training` if the config uses the plugin."""

import os
import sys
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path

from mlagents.plugins import all_trainer_types
from mlagents.torch_utils import set_torch_config
from mlagents.trainers import learn
from mlagents.trainers.env_manager import EnvManager
from mlagents.trainers.settings import RunOptions
from mlagents_envs.logging_util import get_logger

from mlagents_rcgvf.checkpoints.run_directory import RunDirectory
from mlagents_rcgvf.compat import Patched, require_compatible_version, wrap
from mlagents_rcgvf.errors import UserError
from mlagents_rcgvf.plugin.controller import Controller
from mlagents_rcgvf.plugin.factory import ManagedTrainerFactory
from mlagents_rcgvf.plugin.hooks.announce import announce_run, trainer_settings
from mlagents_rcgvf.plugin.hooks.messages import escape_unprintable
from mlagents_rcgvf.plugin.stopping import StopRequest, stop_on_signals
from mlagents_rcgvf.settings.signals import SignalType
from mlagents_rcgvf.settings.stopping import get_stop_settings
from mlagents_rcgvf.trainers.registry import TRAINERS
from mlagents_rcgvf.transport.addresses import get_listen_addresses
from mlagents_rcgvf.transport.managers import InProcessManager, WorkerManager
from mlagents_rcgvf.transport.provenance import EDITOR, sign_environment
from mlagents_rcgvf.transport.python_factory import PythonFactory, try_environment
from mlagents_rcgvf.transport.unity import UnityManager
from rcgvf_envs import catalog

# torch's CPU backend caches a kernel for each batch shape, by default 1,024 of them. Batch shapes
# vary with episode lengths, and each entry fragments the heap by about 0.5 MB.
KERNEL_CACHE_VARIABLES = ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY")
KERNEL_CACHE_CAPACITY = 128

logger = get_logger(__name__)


class SignedRunDirectory(RunDirectory):
    """Signs the environment whenever it writes the configuration.yaml that names it."""

    def start_writing(self) -> None:
        super().start_writing()
        if not self.read_only:
            sign_environment(self.path, self._options.env_settings)


def install() -> None:
    main = sys.modules["__main__"]  # Under `python -m`, this is a second copy of `learn`.
    is_copy = getattr(getattr(main, "__spec__", None), "name", None) == learn.__name__
    wrap(learn, "run_training", "run_seed options num_areas", _run_training)
    wrap(learn, "write_run_options", "output_dir run_options", _write_run_options)
    if is_copy:
        main.run_training = learn.run_training  # type: ignore[attr-defined]


def uses_plugin(options: RunOptions) -> bool:
    path = options.env_settings.env_path
    return (
        path == EDITOR
        or catalog.is_python_environment(path)
        or any(
            trainer.trainer_type in TRAINERS
            or get_stop_settings(trainer)
            or any(isinstance(signal, SignalType) for signal in trainer.reward_signals)
            for trainer in trainer_settings(options).values()
        )
    )


def _run_training(original: Callable, run_seed: int, options: RunOptions, num_areas: int) -> None:
    escape_unprintable()
    if not uses_plugin(options):
        return original(run_seed, options, num_areas)
    require_compatible_version()
    for name in KERNEL_CACHE_VARIABLES:
        os.environ.setdefault(name, str(KERNEL_CACHE_CAPACITY))
    options.env_settings.seed = run_seed  # If it was drawn, configuration.yaml should say which.
    with stop_on_signals() as stop:
        stop.call_interruptibly(_check_environment, options, num_areas)
        announce_run(options)
        set_torch_config(options.torch_settings)
        directory = SignedRunDirectory(options)
        with directory.open(), closing(_start_environments(options, num_areas, directory)) as envs:
            factory = ManagedTrainerFactory(options, directory, all_trainer_types)
            _run_controller(Controller(options, directory, factory), envs, stop)


def _write_run_options(original: Callable, output_dir: str, run_options: RunOptions) -> None:
    """Only a run that does not use the plugin gets here. `rcgvf play` can play it too."""
    original(output_dir, run_options)
    sign_environment(Path(output_dir), run_options.env_settings)


def _run_controller(controller: Controller, envs: EnvManager, stop: StopRequest) -> None:
    # The controller calls one of these two between any two updates, and may wait in them.
    interruptible_envs = Patched(
        envs,
        reset=partial(stop.call_interruptibly, envs.reset),
        get_steps=partial(stop.call_interruptibly, envs.get_steps),
    )

    restart_episodes = partial(controller.restart_episodes, interruptible_envs)

    def save_models() -> None:
        if controller.train_model and controller.trainers:
            controller.save_models_now()
            logger.info("The checkpoint and the exported model are saved.")

    if isinstance(envs, UnityManager):
        envs.on_episodes_lost = partial(stop.call_uninterruptibly, restart_episodes)
        envs.on_editor_stop = partial(stop.call_uninterruptibly, save_models)
    controller.start_learning(interruptible_envs)


def _check_environment(options: RunOptions, num_areas: int) -> None:
    env = options.env_settings
    if env.env_path == EDITOR:
        if env.num_envs > 1:
            raise UserError("--env editor is one environment, so --num-envs must be 1.")
        env.env_path = None
    elif catalog.is_python_environment(env.env_path):
        # A bad name or argument should show before the run's directory is made or cleared.
        try_environment(options)
        return
    get_listen_addresses()  # So should a bad address.


def _start_environments(options: RunOptions, num_areas: int, directory: RunDirectory) -> EnvManager:
    env = options.env_settings
    if not catalog.is_python_environment(env.env_path):
        logs = None if directory.read_only else Path(directory.logs).absolute()
        return UnityManager(options, logs)
    factory = PythonFactory(env.env_path, num_areas, env.seed, tuple(env.env_args or ()))
    if env.num_envs == 1:
        return InProcessManager(factory)
    return WorkerManager(factory, options, env.num_envs)
