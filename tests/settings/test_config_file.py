import shlex
import subprocess

import pytest
from config_helpers import parse_config
from training import LOCK, Run

from mlagents_rcgvf.cli.upgrade_config import upgrade_config
from mlagents_rcgvf.errors import UserError
from mlagents_rcgvf.settings.config_file import read_config

LEGACY_CONFIG = """
default:
  trainer: ppo
  batch_size: 16
  buffer_size: 32
  hidden_units: 8
  max_steps: 1.0e2
  use_curiosity: false
  reward_signals:
    extrinsic: {gamma: 0.9}
    rc_gvf:
Walker: {use_recurrent: true, sequence_length: 4, memory_size: 6}
"""
UPGRADED_CONFIG = """
default_settings:
  hyperparameters: {batch_size: 16, buffer_size: 32}
  network_settings: {hidden_units: 8}
  max_steps: 100
  reward_signals: {extrinsic: {gamma: 0.9}, rc_gvf: {}}
behaviors:
  Walker: {network_settings: {memory: {sequence_length: 4, memory_size: 6}}}
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_windows_encodings_and_line_endings_are_read(tmp_path, encoding):
    expected = {name: {"reward_signals": {"rc_gvf": {"strength": 0.01}}} for name in "AB"}
    text = "# réglages\nbehaviors:\n  A: &both\n    reward_signals:\n      rc_gvf:\n"
    text += "        strength: 1e-2  # très faible\n  B:\n    <<: *both\n"
    (tmp_path / "c.yaml").write_text(text, encoding, newline="\r\n")
    assert parse_config(read_config(tmp_path / "c.yaml")) == parse_config({"behaviors": expected})


@pytest.mark.parametrize(
    "data, message",
    [
        (b"# r\xe9glages\na: 1", "c.yaml is not UTF-8"),
        (b"a:\n\tb: 1", r"c.yaml is not valid YAML: found character '\\t' .* line 2"),
        (b"a: [1\nb: 2", "at line 2, column 2, while parsing a flow sequence from line 1"),
        ("a:\N{NO-BREAK SPACE}1\nb: 2".encode(), "Line 1 has a no-break space"),
        (b"", "c.yaml is empty"),
        (b"- a", "c.yaml is not a trainer file"),
    ],
)
def test_an_unreadable_file_is_named(tmp_path, data, message):
    (tmp_path / "c.yaml").write_bytes(data)
    with pytest.raises(UserError, match=message):
        read_config(tmp_path / "c.yaml")


def test_a_duplicate_key_logs_a_warning_but_an_overridden_merge_key_does_not(tmp_path, caplog):
    (path := tmp_path / "c.yaml").write_text("a: &x\n  k: 1\n  k: 2\nb: [{<<: *x, k: 3}]\n")
    assert read_config(path) == {"a": {"k": 2}, "b": [{"k": 3}]}
    assert len(caplog.messages) == 1
    assert "'k' twice in one block, so line 3 replaces all of the entry at line 2" in caplog.text


@pytest.mark.parametrize(
    "text, message",
    [
        ("a:\n\tb: 1", "c.yaml is not valid YAML"),
        ("behaviours: {}", "behaviours is not a setting. Did you mean 'behaviors'?"),
        ("behaviors: {}\ncurriculum: {}", "Rewrite it under 'environment_parameters:'"),
        ("checkpoint_settings: 1", "checkpoint_settings must hold"),
        ("default_settings: {network_settings: {vis_encode_type: a}}", "default_settings.network"),
    ],
)
def test_mlagents_learn_prints_only_the_error(tmp_path, text, message):
    (tmp_path / "c.yaml").write_text(text)
    assert len(Run(tmp_path, tmp_path / "c.yaml").assert_refused(message).output.splitlines()) == 1


def test_the_command_advised_for_a_legacy_config_converts_it(tmp_path):
    (path := tmp_path / "old config.yaml").write_text(LEGACY_CONFIG)
    output = (
        Run(tmp_path, path)
        .assert_refused("old config.yaml has the format of ML-Agents 0.16")
        .output
    )
    command = shlex.split(output.partition("Convert it with: ")[2])
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "were dropped: use_curiosity\n" in result.stdout
    upgraded = tmp_path / "old config_upgraded.yaml"
    assert parse_config(read_config(upgraded)) == parse_config(UPGRADED_CONFIG)
    assert Run(tmp_path, upgraded, *LOCK).finish().get_step() >= 100
    with pytest.raises(UserError, match=r"Could not create .*upgraded.yaml: File exists"):
        upgrade_config(path, upgraded)
