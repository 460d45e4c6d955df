import json
import subprocess
import sys
from zipfile import ZipFile

import attr
import pytest
import yaml
from config_helpers import parse_config, parse_signal_block
from mlagents.plugins.trainer_type import register_trainer_plugins
from training import CONFIGS, LOCK, TESTS, create_behavior_config

from mlagents_rcgvf import compat
from mlagents_rcgvf.errors import UserError
from mlagents_rcgvf.settings.signals import RCGVFSettings, SignalType
from mlagents_rcgvf.settings.trainers import FastPPOSettings


def test_a_bare_block_has_the_defaults():
    assert parse_signal_block("") == parse_signal_block("{}") == RCGVFSettings()


def test_numbers_and_booleans_accept_every_yaml_form():
    parsed = parse_signal_block(
        "{learning_rate: 3e-4, batch_size: 1_000, strength_decay_steps: 1e6, fade: 'false'}"
    )
    assert parsed == RCGVFSettings(
        learning_rate=0.0003, batch_size=1000, strength_decay_steps=10**6, fade=False
    )


def test_a_renamed_stock_block_keeps_its_size_and_the_default_memory():
    for block in ("{encoding_size: 256}", "{network_settings: {hidden_units: 256, memory: null}}"):
        network = parse_signal_block(block).network_settings
        assert network == attr.evolve(RCGVFSettings().network_settings, hidden_units=256)


@pytest.mark.parametrize(
    "block, message",
    [
        ("{strenght: 1}", "rc_gvf.strenght is not a setting. Did you mean 'strength'"),
        ("{hidden_units: 8}", "Did you mean 'network_settings.hidden_units'"),
        ("{network_settings: {memory: {memory_sise: 8}}}", "memory.memory_sise .* 'memory_size'"),
        ("{network_settings: {memory: {memory_size: 7}}}", "memory_size must be even"),
        ("{network_settings: {hidden_units: 1e9}}", "hidden_units must be .* value is 4096"),
        ("{network_settings: {vis_encode_type: simpel}}", "Did you mean 'simple'"),
        ("{gvf_gamma: 1.5}", "gvf_gamma must be a number from 0 to 0.9999"),
        ("{strength: -1}", "nearest valid value is 0"),
        ("{strength: .nan}", "strength must be a number"),
        ("{strength: '0,01'}", "strength must be a number"),
        ("{strength: true}", "strength must be a number"),
        ("{num_heads: 2.9}", "num_heads must be an integer"),
        ("{num_heads: 1}", "compares heads"),
        ("{bonus: error_varaince}", "Did you mean 'error_variance'"),
        ("{fade: flase}", "Did you mean 'false'"),
        ("{sensors: Camera}", "must be a list"),
        ("{encoding_size: 0}", "rc_gvf.encoding_size must be an integer from 1"),
        ("0.01", "must hold indented"),
        (
            "{discovery: 0.3}",
            r"^behaviors.B.reward_signals.rc_gvf.discovery no longer exists. Delete",
        ),
    ],
)
def test_an_invalid_setting_is_named_with_a_suggestion(block, message):
    with pytest.raises(UserError, match=message):
        parse_signal_block(block)


def test_a_misspelt_signal_is_named():
    with pytest.raises(UserError, match="Did you mean 'rc_gvf'"):
        parse_signal_block("", name="rcgvf")


@pytest.mark.parametrize(
    "command", [["mlagents-learn"], [sys.executable, "-m", "mlagents.trainers.learn"]]
)
@pytest.mark.parametrize(
    "block, env, message",
    [({"strenght": 1}, LOCK, "'strength'"), ({}, ["--env", "builtin:lok"], "'builtin:lock'")],
)
def test_an_invalid_config_exits_before_creating_results(tmp_path, command, block, env, message):
    config = {"default_settings": create_behavior_config(signals={"rc_gvf": block})}
    (tmp_path / "c.yaml").write_text(yaml.safe_dump(config))
    result = subprocess.run(
        [*command, "c.yaml", *env], cwd=tmp_path, capture_output=True, text=True
    )
    assert result.returncode == 1 and result.stderr.count(f"Did you mean {message}") == 1
    assert "Traceback" not in result.stderr and not (tmp_path / "results").exists()


@pytest.mark.parametrize(
    "block, changes",
    [
        ("", {}),
        ("{}", {}),
        ("{network_settings: }", {}),
        ("{network_settings: {memory: }}", {}),
        ("{encoding_size: }", {}),
        ("{encoding_size: 32}", {"hidden_units": 32}),
        ("{encoding_size: 32, network_settings: }", {"hidden_units": 32}),
        (
            "{encoding_size: 8, network_settings: {num_layers: 2}}",
            {"hidden_units": 8, "num_layers": 2},
        ),
        ("{encoding_size: 8, network_settings: {hidden_units: 16}}", {"hidden_units": 16}),
    ],
)
@pytest.mark.parametrize("name", ["rc_gvf", "rc_rnd"])
def test_every_form_of_a_block_inherits_the_defaults(name, block, changes):
    given = "{strength: 0.5, encoding_size: 64, network_settings: {memory: {memory_size: 6}}}"
    options = parse_config(
        f"default_settings: {{reward_signals: {{{name}: {given}}}}}\n"
        f"behaviors: {{B: {{reward_signals: {{{name}: {block}}}}}}}"
    )
    default = options.default_settings.reward_signals[SignalType(name)]
    network = default.network_settings
    assert (default.strength, network.hidden_units, network.memory.memory_size) == (0.5, 64, 6)
    expected = attr.evolve(default, network_settings=attr.evolve(network, **changes))
    assert options.behaviors["B"].reward_signals[SignalType(name)] == expected


def test_a_cross_field_check_sees_inherited_values():
    config = "default_settings: {reward_signals: {rc_gvf: {bonus: %s}}}\n"
    config += "behaviors: {B: {reward_signals: {rc_gvf: {num_heads: 1}}}}"
    signals = parse_config(config % "error_norm").behaviors["B"].reward_signals
    assert signals[SignalType.RC_GVF] == RCGVFSettings(bonus="error_norm", num_heads=1)
    with pytest.raises(UserError, match=r"^behaviors.B.reward_signals.rc_gvf.num_heads is 1"):
        parse_config(config % "error_std")


def test_a_stored_config_of_format_1_is_migrated():
    with ZipFile(TESTS / "data/run_format_1.zip") as archive:
        stored = yaml.safe_load(archive.read("configuration.yaml"))
    migrated = parse_config(stored).as_dict()["behaviors"]["Walker"]["reward_signals"]
    for name in ("rc_gvf", "rc_rnd"):
        expected = stored["behaviors"]["Walker"]["reward_signals"][name]
        assert expected.pop("discovery") == 0.3
        assert {key: migrated[name][key] for key in expected} == expected


def test_a_behavior_changes_single_fields_of_the_defaults():
    options = parse_config(
        "default_settings: {reward_signals: {rc_gvf: {strength: 0.5, gvf_gamma: 0.1}}}\n"
        "behaviors: {B: {reward_signals: {rc_gvf: {strength: 0.25}}}}"
    )
    merged = options.behaviors["B"].reward_signals[SignalType.RC_GVF]
    assert merged == RCGVFSettings(strength=0.25, gvf_gamma=0.1)


@pytest.mark.parametrize("path", sorted(CONFIGS.rglob("*.yaml")), ids=lambda path: path.name)
def test_shipped_configs_parse_and_survive_a_round_trip(path):
    options = parse_config(path.read_text())
    assert options.behaviors or options.default_settings
    assert parse_config(json.loads(json.dumps(options.as_dict()))) == options


def test_an_incompatible_mlagents_is_refused(monkeypatch):
    class Trainer:
        def advance(self, renamed): ...

    register_trainer_plugins()
    monkeypatch.setattr(compat, "incompatibilities", [])
    compat.wrap(Trainer, "advance", "self steps", print)
    with pytest.raises(UserError, match=r"does not fit .* Trainer.advance\(self, steps\)"):
        parse_signal_block("")


def test_the_docs_list_every_setting_with_its_default():
    pages = (CONFIGS.parent / "docs" / name for name in ("settings.md", "diagnosis.md"))
    page = "".join(path.read_text() for path in pages)
    for name, default in attr.asdict(RCGVFSettings()).items():
        if name != "network_settings":
            assert f"| `{name}` | {str(default).lower()} |" in page
    page = (CONFIGS.parent / "docs/trainer.md").read_text()
    for field in attr.fields(FastPPOSettings):
        if not field.inherited:
            assert f"| `{field.name}` | {str(field.default).lower().removesuffix('.0')} |" in page
