"""`rcgvf play` starts a stored run's environment only if this user trained the run with it."""

import shlex
import shutil
import stat
import sys

import pytest
import yaml
from mlagents.trainers.settings import EnvironmentSettings
from studies import call_main, get_error_line
from training import create_behavior_config, create_player_arguments, train

from mlagents_rcgvf.files import write_atomically
from mlagents_rcgvf.transport import provenance
from mlagents_rcgvf.transport.provenance import is_environment_trusted, sign_environment


def write_foreign_run(directory, env_path, env_args=None):
    (directory / "run_logs").mkdir(parents=True)
    (directory / "Gym.onnx").touch()
    config = {"env_settings": {"env_path": env_path, "env_args": env_args}}
    (directory / "configuration.yaml").write_text(yaml.safe_dump(config))
    return directory


def write_program(path, marker):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\ntouch {shlex.quote(str(marker))}\nexit 3\n")
    path.chmod(0o755)
    return str(path)


def test_foreign_build_starts_only_with_the_suggested_command(tmp_path, capsys):
    marker = tmp_path / "started"
    program = write_program(tmp_path / "my game", marker)
    run = write_foreign_run(tmp_path / "run", program, ["-level", "a b"])
    get_error_line(capsys, "play", run, "--env-args", "other")
    error = get_error_line(capsys, "play", run)
    assert f"names the environment '{program}'" in error and not marker.exists()

    _, *arguments = shlex.split(error.partition("run: ")[2])
    assert arguments == ["play", str(run), "--env", program, "--env-args", "-level", "a b"]
    assert "return code 3" in get_error_line(capsys, *arguments) and marker.exists()


def test_foreign_module_is_not_imported(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "foreign_game.py").write_text("open('imported', 'w').close()")
    run = write_foreign_run(tmp_path / "run", "gym:foreign_game.envs:Game-v0", ["a=\x1b[2K"])
    sign_environment(run, EnvironmentSettings("gym:CartPole-v1"))
    error = get_error_line(capsys, "play", run)
    assert "--env gym:foreign_game.envs:Game-v0" in error and "\x1b" not in error
    assert not (tmp_path / "imported").exists()


@pytest.mark.parametrize("env_path", [None, "editor", "builtin:lock"])
def test_editor_and_builtins_need_no_signature(tmp_path, env_path):
    assert is_environment_trusted(tmp_path, EnvironmentSettings(env_path))


@pytest.mark.parametrize("env_path", ["./game", "gym:game_module:Game-v0"])
def test_signature_covers_the_arguments_the_code_path_and_the_user(tmp_path, monkeypatch, env_path):
    for project in ("own", "downloaded"):
        write_program(tmp_path / project / "game", tmp_path / "started")
        (tmp_path / project / "game_module.py").touch()
    run, settings = write_foreign_run(tmp_path / "run", env_path), EnvironmentSettings(env_path)
    monkeypatch.setattr(sys, "path", [])
    monkeypatch.chdir(tmp_path / "own")
    sign_environment(run, settings)
    assert is_environment_trusted(run, settings)
    assert not is_environment_trusted(run, EnvironmentSettings(env_path, ["-logFile", "notes"]))
    monkeypatch.chdir(tmp_path / "downloaded")
    assert not is_environment_trusted(run, settings)

    monkeypatch.chdir(tmp_path / "own")
    monkeypatch.setenv("RCGVF_HOME", str(tmp_path / "other user"))
    assert not is_environment_trusted(run, settings)
    sign_environment(write_foreign_run(tmp_path / "other run", env_path), settings)
    assert not is_environment_trusted(run, settings)
    assert stat.S_IMODE((tmp_path / "other user/signing.key").stat().st_mode) == 0o600


def test_unwritable_key_directory_is_only_a_warning(tmp_path, monkeypatch, caplog):
    (tmp_path / "file").touch()
    monkeypatch.setenv(provenance.HOME_VARIABLE, str(tmp_path / "file/home"))
    sign_environment(tmp_path, EnvironmentSettings("gym:CartPole-v1"))
    assert "will need --env" in caplog.text


@pytest.mark.parametrize("trainer", ["ppo", "fast_ppo"], ids=["without plugin", "with plugin"])
def test_own_run_plays_without_env_after_it_is_moved(tmp_path, capsys, trainer):
    run = train(
        tmp_path,
        create_behavior_config(trainer, ["extrinsic"], max_steps=100),
        *create_player_arguments(tmp_path),
    )
    moved = shutil.move(run.directory, tmp_path / "moved")
    assert call_main("play", moved, "--episodes", 4, "--no-gif") == 0
    assert "Walker, 4 episodes" in capsys.readouterr().out


def test_write_does_not_follow_a_symbolic_link_in_a_foreign_run(tmp_path):
    (tmp_path / "notes").write_text("private")
    (tmp_path / "play.gif.partial").symlink_to(tmp_path / "notes")
    write_atomically(tmp_path / "play.gif", lambda path: path.write_text("image"))
    assert (tmp_path / "notes").read_text() == "private"
