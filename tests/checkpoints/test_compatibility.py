"""What a refused checkpoint is said to differ in, on ML-Agents' own policies."""

import pytest
from mlagents.trainers.settings import NetworkSettings
from mlagents.trainers.torch_entities.networks import SimpleActor
from scripted_game import behavior_spec

from mlagents_rcgvf.checkpoints.compatibility import describe_difference


def policy(sensors=("vector",), branches=(3,), conditional_sigma=False, **network):
    spec = behavior_spec(sensors, 1, branches)
    settings = NetworkSettings(**{"hidden_units": 8} | network)
    actor = SimpleActor(spec.observation_specs, settings, spec.action_spec, conditional_sigma)
    return actor.state_dict()


@pytest.mark.parametrize(
    "changes, cause",
    [
        ({"hidden_units": 4}, "hidden_units was 8 and is now 4"),
        ({"sensors": ["rays"]}, "the observations gave 3 inputs and now give 12"),
        ({"num_layers": 3}, "change in num_layers"),
        ({"normalize": True}, "change in normalize"),
        ({"memory": NetworkSettings.MemorySettings(memory_size=16)}, "change in memory"),
        ({"branches": (4,)}, "change in the actions"),
        ({"branches": (3, 2)}, "change in the actions"),
    ],
)
def test_the_setting_that_changed_is_named(changes, cause):
    assert cause in describe_difference(policy(), policy(**changes))


def test_a_policy_may_move_between_ppo_and_sac():
    assert describe_difference(policy(), policy(conditional_sigma=True)) is None
