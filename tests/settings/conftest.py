import pytest
from mlagents.trainers.cli_utils import DetectDefault
from mlagents.trainers.settings import TrainerSettings


@pytest.fixture(autouse=True)
def isolate_parser_state(monkeypatch):
    """ML-Agents keeps `default_settings` and the names of the given flags in class attributes."""
    monkeypatch.setattr(TrainerSettings, "default_override", None)
    monkeypatch.setattr(DetectDefault, "non_default_args", set())
