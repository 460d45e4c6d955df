"""`./run`, with a fake pip."""

import runpy
import subprocess
from pathlib import Path

import pytest

pip_install = runpy.run_path(str(Path(__file__).parents[2] / "run"))["pip_install"]


def create_fake_python(directory, stderr_text, exit_code):
    script = directory / "python"
    script.write_text(f"#!/bin/sh\necho '{stderr_text}' >&2\nexit {exit_code}\n")
    script.chmod(0o755)
    return str(script)


def test_successful_install_prints_nothing(tmp_path, capfd):
    pip_install(create_fake_python(tmp_path, "WARNING: Running pip as root", 0))
    assert capfd.readouterr() == ("", "")


def test_failed_install_prints_the_cause(tmp_path, capfd):
    with pytest.raises(subprocess.CalledProcessError):
        pip_install(create_fake_python(tmp_path, "ERROR: No space left on device", 1))
    assert capfd.readouterr() == ("", "ERROR: No space left on device\n")
