"""Opens a run's environment, in the curriculum lesson at which training ended."""

import sys
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, nullcontext
from pathlib import Path

import attr
from mlagents.trainers.environment_parameter_manager import EnvironmentParameterManager
from mlagents.trainers.settings import RunOptions
from mlagents.trainers.training_status import GlobalTrainingStatus
from mlagents_envs.exception import UnityEnvironmentException
from mlagents_envs.side_channel.environment_parameters_channel import EnvironmentParametersChannel

from mlagents_rcgvf.cli.options import is_editor, make_environment
from mlagents_rcgvf.cli.ports import free_ports
from mlagents_rcgvf.errors import UserError
from mlagents_rcgvf.transport.game import UnityGame
from mlagents_rcgvf.transport.parameters import Samplers, apply_samplers
from rcgvf_envs.adapter import MLAgentsEnv
from rcgvf_envs.batched import SEEDS_PER_RUN

Report = Callable[[str, float], None]  # Receives a statistic's tag and value.


def open_python_game(
    run: Path, options: RunOptions, seed: int, report: Report, agent_count: int, batch_index: int
) -> closing[MLAgentsEnv]:
    # The seed of an unused worker gives the run's task, but no episode from training.
    env_seed = (seed + 1) * SEEDS_PER_RUN - 1 - batch_index
    parameters = EnvironmentParametersChannel()
    apply_samplers(_load_samplers(run, options, seed), parameters)
    env = make_environment(options.env_settings, agent_count, env_seed, parameters)
    return closing(MLAgentsEnv(env, report))


@contextmanager
def open_unity_game(
    run: Path, options: RunOptions, seed: int, report: Report
) -> Iterator[UnityGame]:
    settings = attr.evolve(options.env_settings, seed=seed, num_envs=1)
    if uses_editor := is_editor(settings):
        settings.env_path = None
    options = attr.evolve(options, env_settings=settings)
    samplers = _load_samplers(run, options, seed)
    with nullcontext(settings.base_port) if uses_editor else free_ports(1) as settings.base_port:
        try:
            game = UnityGame(options, samplers, report)
        except UnityEnvironmentException as error:
            raise UserError(str(error)) from None
        with closing(game):
            if uses_editor:
                print("Press Play in the Unity Editor.", file=sys.stderr)
            yield game


def _load_samplers(run: Path, options: RunOptions, seed: int) -> Samplers:
    GlobalTrainingStatus.saved_state.clear()  # load_state keeps the entries of an earlier run.
    GlobalTrainingStatus.load_state(str(run / "run_logs" / "training_status.json"))
    lessons = EnvironmentParameterManager(options.environment_parameters, seed, restore=True)
    return lessons.get_current_samplers()
