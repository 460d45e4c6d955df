"""Flags of `mlagents-learn` reach the behaviors that a config does not list."""

import pytest
import yaml
from mlagents.trainers.learn import parse_command_line
from training import LOCK, are_tensors_equal, create_behavior_config, train


def parse_flags(tmp_path, config, *flags):
    (tmp_path / "c.yaml").write_text(yaml.safe_dump(config))
    return parse_command_line([str(tmp_path / "c.yaml"), *flags])


@pytest.mark.parametrize("flags", [["--deterministic"], []])
def test_deterministic_applies_to_every_behavior(tmp_path, caplog, flags):
    config = {"default_settings": create_behavior_config(), "behaviors": {"Listed": {}}}
    options = parse_flags(tmp_path, config, *flags)
    trainers = [options.default_settings, options.behaviors["Listed"], options.behaviors["Other"]]
    assert [trainer.network_settings.deterministic for trainer in trainers] == [bool(flags)] * 3
    assert not caplog.messages


def test_deterministic_applies_without_a_config():
    options = parse_command_line(["--deterministic", *LOCK])
    assert options.behaviors["Lock"].network_settings.deterministic


def test_deterministic_is_unchanged_in_a_run_without_the_plugin(tmp_path, caplog):
    config = {"default_settings": create_behavior_config(signals=["extrinsic"])}
    options = parse_flags(tmp_path, config, "--deterministic")
    assert not options.behaviors["Other"].network_settings.deterministic and not caplog.messages


@pytest.mark.parametrize("trainer", ["ppo", "fast_ppo"])
def test_flags_take_effect_with_only_default_settings(tmp_path, trainer):
    config = create_behavior_config(trainer, max_steps=100)
    flagged = train(tmp_path, config, "--deterministic", *LOCK, name="flagged")
    assert "not a setting" not in flagged.output
    explicit = create_behavior_config(
        trainer, max_steps=100, network_settings={"deterministic": True}
    )
    policy = flagged.load_checkpoint()["Policy"]
    assert are_tensors_equal(
        train(tmp_path, explicit, *LOCK, name="explicit").load_checkpoint()["Policy"], policy
    )
    assert not are_tensors_equal(
        train(tmp_path, config, *LOCK, name="sampled").load_checkpoint()["Policy"], policy
    )
    flags = ["--initialize-from", "flagged", "--seed", 2]
    copy = train(tmp_path, create_behavior_config(trainer, max_steps=8), *flags, *LOCK, name="copy")
    assert are_tensors_equal(copy.load_checkpoint()["Policy"], policy)
