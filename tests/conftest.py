import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")

ROOT = Path(__file__).resolve().parent.parent


@pytest.fixture(scope="session")
def shared():
    """The directory of reference data that is not part of the project."""
    directory = Path(os.environ.get("RCGVF_SHARED", ROOT.parent / "shared"))
    if not directory.is_dir():
        pytest.skip(f"no reference data in {directory}; set RCGVF_SHARED")
    return directory


@pytest.fixture(scope="session", autouse=True)
def isolate_signing_key(tmp_path_factory):
    """Training on a build or a Gymnasium environment creates a key in the home directory."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RCGVF_HOME", str(tmp_path_factory.mktemp("home")))
        yield
