import copy

import pytest
import yaml
from config_helpers import parse_config
from mlagents.trainers.cli_utils import load_config
from mlagents.trainers.settings import RunOptions, TrainerSettings

from mlagents_rcgvf.errors import UserError

FULL = """
behaviors:
  B:
    trainer_type: fast_ppo
    network_settings: {memory: {}}
    reward_signals: {extrinsic: {}, gail: {demo_path: a, network_settings: {}}}
    self_play: {}
    behavioral_cloning: {demo_path: a}
env_settings: {env_args: [a]}
environment_parameters:
  level:
    curriculum:
    - name: a
      completion_criteria: {behavior: B}
      value: {sampler_type: multirangeuniform, sampler_parameters: {}}
    - {name: b, value: {sampler_type: uniform, sampler_parameters: {}}}
"""


def iterate_paths(node, path=()):
    """Yield the tuple of keys that leads to each entry."""
    entries = node.items() if isinstance(node, dict) else enumerate(node)
    for key, value in entries:
        yield (*path, key)
        if isinstance(value, dict | list):
            yield from iterate_paths(value, (*path, key))


def test_a_wrong_type_at_any_key_is_named_in_one_line():
    full = parse_config(FULL).as_dict()
    paths = list(iterate_paths(full))
    assert len(paths) > 100
    for *parents, key in paths:
        node = config = copy.deepcopy(full)
        for parent in parents:
            node = node[parent]
        node[key] = [[["?"]]]
        name = "".join(f"[{k}]" if isinstance(k, int) else f".{k}" for k in (*parents, key))
        with pytest.raises(UserError) as error:
            parse_config(config)
        assert str(error.value).startswith(name[1:]) and "\n" not in str(error.value)


@pytest.mark.parametrize(
    "block, message",
    [
        (
            "{trainer_type: ppo, hyperparameters: {learning_rate_schedule: CONSTANT}}",
            "behaviors.B.hyperparameters.learning_rate_schedule must be constant or linear, not "
            "'CONSTANT'. Did you mean 'constant'",
        ),
        ("{trainer_type: PPO}", "B.trainer_type must be .*sac.* Did you mean 'ppo'"),
        ("{network_settings: {vis_encode_type: cnn}}", "vis_encode_type must be .*simple, nature"),
        ("{trainer_type: }", "trainer_type is empty. It must be .*poca"),
        ("{summary_freq: 1e4}", "summary_freq must be an integer, in plain digits, not '1e4'"),
        ("{max_steps: '1,000'}", "max_steps must be a number"),
        ("{time_horizon: }", "time_horizon must be an integer, in plain digits, not empty"),
        ("{reward_signals: }", "reward_signals is empty"),
        ("{reward_signals: {gail: {}}}", "B.reward_signals.gail needs 'demo_path'"),
        (
            "{network_settings: {memory: {memory_size: 3}}}",
            "B.network_settings.memory: .*divisible by 2",
        ),
        (
            "{network_settings: {memory: {sequence_length: 2048}}}",
            "B.network_settings: .*sequence length must be less",
        ),
        ("{hidden_units: 8}", "Did you mean 'network_settings.hidden_units'"),
        ("{batch_size: 8}", "Did you mean 'hyperparameters.batch_size'"),
    ],
)
def test_an_invalid_stock_setting_is_named(block, message):
    with pytest.raises(UserError, match=message):
        parse_config(f"behaviors: {{B: {block}}}")


@pytest.mark.parametrize(
    "config, message",
    [
        ("torch_settings: {device: gpu}", "torch_settings.device must be cpu, cuda"),
        ("env_settings: {num_areas: 0}", "env_settings.num_areas must be"),
        ("environment_parameters: {x: 1e-3}", "x must be a number such as 0.001"),
        ("environment_parameters: {x: {curriculum: [{value: 1}]}}", r"\[0\] needs 'name'"),
    ],
)
def test_an_invalid_setting_outside_behaviors_is_named(config, message):
    with pytest.raises(UserError, match=message):
        parse_config(config)


@pytest.mark.parametrize(
    "entry, message",
    [
        ("normalize: 'false'", "normalize must be true or false, without quotes"),
        ("num_layers: 2.5", "num_layers must be an integer"),
    ],
)
def test_what_mlagents_would_misread_is_refused_only_in_plugin_runs(entry, message):
    config = f"default_settings: {{trainer_type: ppo, network_settings: {{{entry}}}}}"
    assert parse_config(config).default_settings.network_settings.hidden_units == 128
    with pytest.raises(UserError, match=message):
        parse_config(config.replace("ppo", "fast_ppo"))


def test_a_key_that_mlagents_ignores_logs_a_warning(caplog):
    parse_config("default_settings: {trainer_type: fast_ppo, network_settings: {hiden_units: 8}}")
    assert caplog.messages == [
        "default_settings.network_settings.hiden_units is not a setting, and ML-Agents ignores it. "
        "Did you mean 'hidden_units'?"
    ]


def test_a_block_without_a_value_has_the_defaults():
    config = "behaviors: {B: {hyperparameters: %s, reward_signals: {extrinsic: %s}}}"
    assert parse_config(config % ("", "")) == parse_config(config % ("{}", "{}"))


def assert_parses_as_stock(config):
    config = config | {"env_settings": {"env_path": "editor"}}  # Enables strict validation.
    actual = parse_config(copy.deepcopy(config))
    TrainerSettings.default_override = None
    assert actual.behaviors and actual == RunOptions.from_dict.__wrapped__(config)


def test_configs_of_unity_and_its_users_parse_as_without_the_plugin(shared):
    paths = list((shared / "configs").glob("*.yaml"))
    assert paths
    for path in paths:
        assert_parses_as_stock(load_config(path))


def test_inheritance_is_the_same_as_without_the_plugin():
    text = """
    default_settings:
      trainer_type: ppo
      hyperparameters: {batch_size: 64, learning_rate: 1e-3, learning_rate_schedule: constant}
      network_settings: {memory: {memory_size: 8}, unknown: 1}
      reward_signals: {curiosity: {encoding_size: 32}, gail: {demo_path: a}}
      self_play: {save_steps: 10}
      even_checkpoints: true
      max_steps: 5e3
    behaviors:
      A: {}
      B:
        hyperparameters: {learning_rate_schedule: linear}
        network_settings: {memory: {sequence_length: 4}}
        reward_signals: {extrinsic: {gamma: 0.5}, gail: {strength: 0.1}}
        self_play: {save_steps: 20}
      C: {network_settings: {memory: null}, self_play: null, framework: pytorch}
    """
    assert_parses_as_stock(yaml.safe_load(text))
