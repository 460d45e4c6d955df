import copy

import pytest
import torch
from mlagents.trainers.settings import NetworkSettings
from mlagents.trainers.torch_entities.model_serialization import exporting_to_onnx
from mlagents.trainers.torch_entities.networks import NetworkBody
from scripted_game import behavior_spec

from mlagents_rcgvf.trainers.common.kernels import PackedSelfAttention, use_fast_kernels


def bodies(sensors, filled):
    """ML-Agents' network, ours with its weights, and observations for them."""
    torch.manual_seed(0)
    specs = behavior_spec(sensors).observation_specs
    stock = NetworkBody(specs, NetworkSettings(hidden_units=8))
    for weights in stock.parameters():  # New ones are so small that attention is all but uniform.
        torch.nn.init.normal_(weights, std=0.15)
    use_fast_kernels(fast := copy.deepcopy(stock))
    assert isinstance(fast.observation_encoder.rsa, PackedSelfAttention)
    obs = [torch.randn(9, *spec.shape) for spec in specs]
    return stock, fast, [x * (torch.rand(*x.shape[:-1], 1) < filled) for x in obs]


@pytest.mark.parametrize("filled", [0, 0.4, 1])
@pytest.mark.parametrize("sensors", [["buffer"], ["buffer", "vector", "buffer"]])
def test_outputs_and_gradients_equal_stocks(sensors, filled):
    *networks, obs = bodies(sensors, filled)
    results = []
    for network in networks:
        output, _ = network(obs)
        results.append([output, *torch.autograd.grad(output.square().sum(), network.parameters())])
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-4)


@pytest.mark.filterwarnings("ignore:.*torch.jit.trace")
def test_the_exported_graph_is_stocks():
    *networks, obs = bodies(["buffer", "vector"], 0.5)
    with exporting_to_onnx():
        traces = [torch.jit.trace(n.observation_encoder, [obs]) for n in networks]
    stock, fast = ([node.kind() for node in trace.inlined_graph.nodes()] for trace in traces)
    assert stock == fast
