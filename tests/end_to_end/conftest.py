import copy
import shutil

import pytest
from training import LOCK, create_behavior_config, train


@pytest.fixture(scope="session")
def finished_runs():
    return {}


@pytest.fixture
def old(trainer, finished_runs, tmp_path, tmp_path_factory):
    """A finished run of `trainer`, copied to this test's directory."""
    if trainer not in finished_runs:
        finished_runs[trainer] = train(
            tmp_path_factory.mktemp("first"), create_behavior_config(trainer), *LOCK
        )
    run = copy.copy(finished_runs[trainer])
    run.directory = shutil.copytree(run.directory, tmp_path / "results/run")
    return run
