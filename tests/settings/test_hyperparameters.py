"""Hyperparameters of the plugin's trainers, and their inheritance across trainer types."""

import attr
import pytest
from config_helpers import parse_config
from mlagents.plugins import all_trainer_settings, all_trainer_types
from mlagents.plugins.trainer_type import register_trainer_plugins
from mlagents.trainers.sac.optimizer_torch import SACSettings
from mlagents.trainers.settings import HyperparamSettings
from training import create_behavior_config

from mlagents_rcgvf.errors import UserError
from mlagents_rcgvf.settings.fields import InvalidValueError, define_bool, define_int
from mlagents_rcgvf.settings.trainers import FastPPOSettings
from mlagents_rcgvf.trainers.registry import TRAINERS, TrainerType


@attr.s(auto_attribs=True)
class CustomSettings(HyperparamSettings):
    buffer_size: int = define_int(5000, 1, 10**7)
    prioritize: bool = define_bool(True)

    def __attrs_post_init__(self):
        if self.buffer_size < self.batch_size:
            raise InvalidValueError("buffer_size must be at least batch_size.")


@pytest.fixture(autouse=True)
def register_custom_trainer(monkeypatch):
    register_trainer_plugins()
    monkeypatch.setitem(TRAINERS, "custom", TrainerType(object, CustomSettings))
    monkeypatch.setitem(all_trainer_types, "custom", object)
    monkeypatch.setitem(all_trainer_settings, "custom", CustomSettings)


def parse_hyperparameters(trainer, block, defaults="null"):
    config = f"default_settings: {defaults}\nbehaviors: {{B: {{trainer_type: {trainer}, "
    return parse_config(f"{config}hyperparameters: {block}}}}}").behaviors["B"].hyperparameters


@pytest.mark.parametrize("schedule", [{}, {"learning_rate_schedule": "constant"}])
def test_fast_ppo_parses_to_the_values_of_ppo(schedule):
    config = {
        name: create_behavior_config(name, hyperparameters=dict(schedule))
        for name in ("ppo", "fast_ppo")
    }
    behaviors = parse_config({"behaviors": config}).behaviors
    values = FastPPOSettings(**attr.asdict(behaviors["ppo"].hyperparameters))
    expected = attr.evolve(behaviors["ppo"], trainer_type="fast_ppo", hyperparameters=values)
    assert behaviors["fast_ppo"] == expected


def test_a_strict_field_is_converted_before_cattr_can_misread_it():
    parsed = parse_hyperparameters("custom", "{buffer_size: 1e6, prioritize: 'false'}")
    assert parsed == CustomSettings(buffer_size=10**6, prioritize=False)
    assert not parse_hyperparameters("fast_ppo", "{center_inputs: 'false'}").center_inputs


@pytest.mark.parametrize(
    "trainer, entry, message",
    [
        ("fast_ppo", "noise_correlation: 1", "noise_correlation must be a number from 0 to 0.99"),
        ("fast_ppo", "center_inputs: maybe", "center_inputs must be true or false"),
        ("custom", "buffer_size: 2.5", "buffer_size must be an integer"),
        ("custom", "batch_size: 8000", "buffer_size must be at least batch_size"),
        ("custom", "prioritise: true", "prioritise is not a setting. Did you mean 'prioritize'"),
        ("custom", "beta: 0.1", "beta belongs to trainer_type fast_ppo or poca or ppo, not to cus"),
        ("custom", "policy_lag: 0", "policy_lag belongs to trainer_type fast_ppo, not to custom"),
        ("ppo", "prioritize: true", "prioritize belongs to trainer_type custom, not to ppo"),
        ("sac", "layer_gain: 2", "layer_gain belongs to trainer_type .*fast_ppo.*, not to sac"),
    ],
)
def test_an_invalid_hyperparameter_is_named_with_its_path(trainer, entry, message):
    with pytest.raises(UserError, match=f"^behaviors.B.hyperparameters.{message}"):
        parse_hyperparameters(trainer, f"{{{entry}}}")


@pytest.mark.parametrize("inherited", [False, True])
@pytest.mark.parametrize("trainer", ["ppo", "poca"])
def test_an_on_policy_trainer_ignores_keys_of_fast_ppo_with_a_warning(trainer, inherited, caplog):
    block = "{batch_size: 8, layer_gain: 2, center_inputs: false}"
    defaults = f"{{trainer_type: fast_ppo, hyperparameters: {block}}}"
    parsed = parse_hyperparameters(trainer, *(("{}", defaults) if inherited else (block,)))
    assert parsed == all_trainer_settings[trainer](batch_size=8)
    assert caplog.messages == [f"{trainer} ignores layer_gain, a key of fast_ppo."]


@pytest.mark.parametrize(
    "trainer, settings_class", [("custom", CustomSettings), ("sac", SACSettings)]
)
def test_an_unrelated_trainer_inherits_everything_but_hyperparameters(
    trainer, settings_class, caplog
):
    defaults = create_behavior_config("fast_ppo", hyperparameters={"beta": 0.1})
    block = {"trainer_type": trainer, "hyperparameters": {"batch_size": 16}}
    options = parse_config({"default_settings": defaults, "behaviors": {"B": block}})
    assert options.behaviors["B"] == attr.evolve(
        options.default_settings,
        trainer_type=trainer,
        hyperparameters=settings_class(batch_size=16),
    )
    assert caplog.messages == [
        "behaviors.B.hyperparameters does not inherit buffer_size from default_settings, because "
        f"its trainer_type is {trainer}, not fast_ppo."
    ]
    caplog.clear()
    assert parse_config(options.as_dict()) == options and not caplog.messages


def test_a_cross_field_check_sees_inherited_hyperparameters():
    defaults = "{trainer_type: custom, hyperparameters: {batch_size: 8}}"
    assert parse_hyperparameters("custom", "{buffer_size: 16}", defaults).batch_size == 8
    with pytest.raises(UserError, match=r"^behaviors.B.hyperparameters.buffer_size must be at"):
        parse_hyperparameters("custom", "{buffer_size: 4}", defaults)
