import torch
from mlagents.trainers.settings import EncoderType, NetworkSettings
from mlagents.trainers.torch_entities.networks import SharedActorCritic
from mlagents_envs.base_env import ActionSpec, DimensionProperty, ObservationSpec, ObservationType

from benchmarks.paper_policy import head, paper_policy

GRID = DimensionProperty.TRANSLATIONAL_EQUIVARIANCE
VIEW = ObservationSpec((3, 7, 7), (DimensionProperty.NONE, GRID, GRID), ObservationType.DEFAULT, "")


def weights():
    memory = NetworkSettings.MemorySettings(sequence_length=4, memory_size=128)
    settings = NetworkSettings(hidden_units=64, vis_encode_type=EncoderType.MATCH3, memory=memory)
    network = SharedActorCritic([VIEW], settings, ActionSpec.create_discrete((7,)), ["extrinsic"])
    return sum(p.numel() for p in network.parameters() if p.requires_grad)


def test_the_network_has_as_many_weights_as_the_authors_and_stock_comes_back():
    stock = weights()
    with paper_policy():
        assert weights() == 52_664
    assert weights() == stock != 52_664


def test_a_head_starts_with_rows_of_unit_length():
    hidden, _, output = head(64, 7)
    for layer in hidden, output:
        torch.testing.assert_close(layer.weight.norm(dim=1), torch.ones(layer.out_features))
        assert not layer.bias.any()
