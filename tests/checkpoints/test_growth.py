"""A policy that is widened for added observations and actions acts as before."""

import pytest
import torch
from mlagents.trainers.settings import NetworkSettings
from mlagents.trainers.torch_entities.networks import SimpleActor
from scripted_game import behavior_spec

from mlagents_rcgvf.checkpoints.compatibility import describe_difference
from mlagents_rcgvf.checkpoints.growth import grow_network
from mlagents_rcgvf.checkpoints.spec_changes import find_spec_changes, serialize_spec
from mlagents_rcgvf.errors import UserError
from mlagents_rcgvf.trainers.replay.action_features import ActionFeatures
from mlagents_rcgvf.trainers.replay.networks import Critic, Encoding

STACKED = "StackingSensor_size2_VectorSensor_size{}"


def create_spec(sensors, continuous=1, branches=(3,)):
    """A sensor is the name of a scripted one, or the name and size of a vector."""
    spec = behavior_spec(
        [s if isinstance(s, str) else "vector" for s in sensors], continuous, branches
    )
    for index, sensor in enumerate(sensors):
        if not isinstance(sensor, str):
            name, size = sensor
            spec.observation_specs[index] = spec.observation_specs[index]._replace(
                name=name, shape=(size,)
            )
    return spec


def create_actor(spec, memory):
    settings = NetworkSettings(
        True, 8, memory=NetworkSettings.MemorySettings(4, 8) if memory else None
    )
    return SimpleActor(spec.observation_specs, settings, spec.action_spec)


@torch.no_grad()
def compute_outputs(actor, obs):
    encoding, _ = actor.network_body(obs, memories=torch.ones(1, 16, 8))
    model = actor.action_model
    mask = torch.ones(16, sum(model.action_spec.discrete_branches))
    distributions = model._get_dists(encoding, mask)
    return distributions.continuous, [branch.probs for branch in distributions.discrete]


@pytest.mark.parametrize("memory", [False, True])
@pytest.mark.parametrize(
    "old_sensors, new_sensors, selections",
    [
        ([("VectorSensor_size3", 3)], [("VectorSensor_size5", 5)], [(0, [0, 1, 2])]),
        ([(STACKED.format(2), 4)], [(STACKED.format(3), 6)], [(0, [0, 1, 3, 4])]),
        (["rays"], ["camera", "rays", "buffer"], [(1, ...)]),
        (
            ["camera", ("v", 2), "buffer"],
            ["rays", "camera", ("v", 4), "buffer"],
            [(1, ...), (2, [0, 1]), (3, ...)],
        ),
        (["goal", ("v", 2)], ["goal", ("v", 3)], [(0, ...), (1, [0, 1])]),
    ],
)
def test_grown_policy_ignores_new_inputs_and_rarely_takes_new_actions(
    old_sensors, new_sensors, selections, memory
):
    torch.manual_seed(0)
    old_spec, new_spec = create_spec(old_sensors), create_spec(new_sensors, 2, (5, 2))
    old, new = create_actor(old_spec, memory), create_actor(new_spec, memory)
    for tensor in old.state_dict().values():
        if tensor.dim():
            tensor.add_(0.2 * torch.randn_like(tensor).clamp(-2, 2))
    changes = find_spec_changes(*map(serialize_spec, (old_spec, new_spec)))
    sizes = new.network_body.observation_encoder.embedding_sizes
    new.load_state_dict(grow_network(old.state_dict(), new, changes, sizes))

    obs = [torch.randn(16, *sensor.shape) for sensor in new_spec.observation_specs]
    expected_normal, (expected,) = compute_outputs(
        old, [obs[i][:, values] for i, values in selections]
    )
    normal, (probs, new_branch) = compute_outputs(new, obs)
    torch.testing.assert_close(normal.mean[:, :1], expected_normal.mean, atol=1e-4, rtol=1e-4)
    torch.testing.assert_close(normal.std[:, :1], expected_normal.std)
    torch.testing.assert_close(probs[:, :3], expected, atol=0.015, rtol=0)
    assert probs.argmax(1).equal(expected.argmax(1)) and probs[:, 3:].min() > 0
    assert not normal.mean[:, 1].any() and new_branch[:, 0].min() > 0.98
    assert new.discrete_act_size_vector.tolist() == [[5, 2]]


@pytest.mark.parametrize(
    "old, new, message",
    [
        ([[("v", 3)]], [[("v", 2)]], r"had the shape \[3\] and now has \[2\]"),
        ([[("v", 3)]], [[("w", 4)]], "'v' was removed or renamed"),
        ([[("", 3)]], [[("", 3), ("", 2)]], "several sensors"),
        ([[("RayPerceptionSensor", 6)]], [[("RayPerceptionSensor", 9)]], "had the shape"),
        ([["rays"], 1, (3,)], [["rays"], 1, (2, 3)], "an option was removed"),
    ],
)
def test_ambiguous_changes_are_refused(old, new, message):
    with pytest.raises(UserError, match=message):
        find_spec_changes(serialize_spec(create_spec(*old)), serialize_spec(create_spec(*new)))


def test_a_change_of_structure_still_differs_after_growth():
    old_spec, new_spec = create_spec(["rays"]), create_spec(["rays", "goal"])
    changes = find_spec_changes(serialize_spec(old_spec), serialize_spec(new_spec))
    new = create_actor(new_spec, False)
    grown = grow_network(create_actor(old_spec, False).state_dict(), new, changes, [12, 2])
    assert describe_difference(grown, new.state_dict())


def test_grown_replay_critic_keeps_the_advantages_of_old_actions():
    specs = create_spec([("v", 2)], 1, (3, 2)), create_spec([("v", 3)], 2, (4, 2, 2))
    sizes = [ActionFeatures(spec.action_spec).size for spec in specs]
    old, new = (Critic(n, size, NetworkSettings(hidden_units=8)) for n, size in zip((2, 3), sizes))
    torch.nn.init.normal_(old.heads.weight)
    changes = find_spec_changes(*map(serialize_spec, specs))
    new.load_state_dict(grow_network(old.state_dict(), new, changes, [3]))
    obs = torch.randn(5, 3)
    expected, actual = (
        critic(Encoding(x, None), obs, None)[0] for critic, x in ((old, obs[:, :2]), (new, obs))
    )
    old_columns = [0, 1, 2, 3, 5, 6, 9, 10, 11]
    torch.testing.assert_close(actual[..., old_columns], expected)
    assert actual.count_nonzero() == expected.numel()
