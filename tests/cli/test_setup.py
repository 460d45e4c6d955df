import os
import subprocess
import sys
from pathlib import Path

import pytest
from studies import call_main, get_error_line, run_rcgvf, write_config

from mlagents_rcgvf.cli import doctor

SHIPPED = Path(__file__).parents[2] / "config"


def read_configs(directory):
    return {path.relative_to(directory): path.read_bytes() for path in directory.rglob("*.yaml")}


def test_init_copies_every_config_and_overwrites_none(tmp_path):
    user_config = Path("pyramids_rcgvf.yaml")
    (tmp_path / "config").mkdir()
    (tmp_path / "config" / user_config).write_text("mine")
    assert (
        f"kept  config{os.sep}{user_config}" in run_rcgvf("init", cwd=tmp_path, check=True).stdout
    )
    assert read_configs(tmp_path / "config") == read_configs(SHIPPED) | {user_config: b"mine"}


def test_light_commands_import_no_torch():
    modules = ", ".join(
        f"mlagents_rcgvf.cli.{m}" for m in ("compare.command", "report.command", "init")
    )
    code = f"import sys, mlagents_rcgvf.cli.main, {modules}; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_doctor_accepts_a_valid_installation(tmp_path):
    config = write_config(tmp_path / "a.yaml", reward_signals={"rc_gvf": None})
    lines = run_rcgvf("doctor", config, check=True).stdout.splitlines()
    assert [line.split()[:2] for line in lines] == [
        ["ok", check] for check in ("versions", "plugin", "export", "config")
    ]


@pytest.mark.parametrize(
    ("changes", "fix"),
    [
        ({"reward_signals": {"rc_gvf": {"strenght": 1}}}, "Did you mean 'strength'?"),
        ({"reward_signals": {"rc_gvf": {"sensors": ["x"]}}}, "Did you mean 'VectorSensor"),
        ({"env_settings": {"env_path": "builtin:lok"}}, "Did you mean 'builtin:lock'?"),
        ({"env_settings": {"env_path": "no/game"}}, "Give the path of its executable"),
    ],
)
def test_doctor_names_the_fix_for_a_config(tmp_path, capsys, changes, fix):
    assert call_main("doctor", write_config(tmp_path / "a.yaml", **changes)) == 1
    last = capsys.readouterr().out.splitlines()[-1]
    assert last.startswith("FAIL config") and fix in last


def test_doctor_names_the_fix_for_an_installation(monkeypatch, capsys):
    def raise_error(*_, **__):
        raise RuntimeError("no exporter")

    original_version = doctor.version
    monkeypatch.setattr(
        doctor, "version", lambda name: {"setuptools": "84"}.get(name) or original_version(name)
    )
    monkeypatch.setattr(doctor, "entry_points", lambda group: [])
    monkeypatch.setattr("torch.onnx.export", raise_error)
    assert call_main("doctor") == 1
    versions, plugin, export = capsys.readouterr().out.splitlines()
    assert 'setuptools is 84. Run: pip install "setuptools<8' in versions
    assert plugin.startswith("FAIL") and "pip install ." in plugin
    assert "no exporter" in export and "pip install 'torch" in export


@pytest.mark.parametrize(
    ("path", "advice"),
    [
        ("results/frist", f"Did you mean results{os.sep}first?"),
        ("first", f"Did you mean results{os.sep}first?"),
        ("nowhere/my.yaml", "Pass a trainer file, or a run's directory"),
    ],
)
def test_doctor_reports_a_missing_path(tmp_path, monkeypatch, capsys, path, advice):
    (tmp_path / "results/first").mkdir(parents=True)
    monkeypatch.chdir(tmp_path)
    line = get_error_line(capsys, "doctor", path)
    assert line.startswith(f"Error: {tmp_path / path} does not exist. {advice}")
