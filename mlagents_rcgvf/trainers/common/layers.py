"""Data-dependent initialization and input centering for the layers of a network.

A camera image is mostly background. ML-Agents' initial weights map all such images to nearly the
same output, and most of each gradient is the background too. The networks keep their structure.
"""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

from mlagents.torch_utils import torch
from mlagents.trainers.torch_entities.attention import EntityEmbedding
from mlagents.trainers.torch_entities.networks import NetworkBody
from torch import Tensor, nn

Layer = Any  # A Linear or a Conv2d, with a bias.

JITTER = 0.03  # Added to the first inputs, which may vary far less than later ones will.
BIAS_SPREAD = 0.7  # Relative to the outputs'. It diversifies the units' activation thresholds.


def get_plain_layers(body: NetworkBody) -> list[Layer]:
    """Exclude attention and goal conditioning, which normalize their own outputs."""
    encoders = [p for p in body.processors if not isinstance(p, EntityEmbedding)]
    (stack,) = body._body_endoder.children()
    modules = *nn.ModuleList(encoders).modules(), *stack
    return [m for m in modules if isinstance(m, nn.Linear | nn.Conv2d)]


def is_untrained(body: NetworkBody) -> bool:
    """ML-Agents starts the biases of its linear layers at zero."""
    return not any(m.bias.any() for m in get_plain_layers(body) if isinstance(m, nn.Linear))


@torch.no_grad()
def calibrate_layers(body: NetworkBody, obs: Sequence[Tensor], gain: float) -> None:
    """Scale each layer so that, over `obs`, its outputs have a standard deviation of `gain`."""

    def rescale(layer: Layer, inputs: tuple[Tensor], _: Tensor) -> Tensor:
        x = inputs[0] + JITTER * torch.randn_like(inputs[0])
        y = layer.forward(x)
        factor = gain / y.var(0).mean().sqrt()
        layer.weight *= factor
        layer.bias.sub_(_compute_channel_mean(y)).mul_(factor)
        layer.bias += BIAS_SPREAD * gain * torch.randn_like(layer.bias)
        return layer.forward(x)

    with ExitStack() as hooks:
        for layer in get_plain_layers(body):
            hooks.enter_context(layer.register_forward_hook(rescale))
        body(obs, memories=obs[0].new_zeros(1, len(obs[0]), body.memory_size))


@contextmanager
def center_inputs(optimizer: torch.optim.Optimizer, layers: Sequence[Layer]) -> Iterator[None]:
    """Each step trains W x + b as W (x - m) + c, where m is the batch's mean input.

    The weights' gradient then lacks the part that all inputs share, and c = b + W m takes it.
    """
    means: dict[Layer, Tensor] = {}

    def record_mean(layer: Layer, inputs: tuple[Tensor]) -> None:
        mean = _compute_channel_mean(inputs[0].detach())
        means[layer] = mean.repeat_interleave(layer.weight[0, 0].numel())

    @torch.no_grad()
    def before_step(*_: object) -> None:
        for layer, mean in means.items():
            layer.weight.grad -= layer.bias.grad.outer(mean).view_as(layer.weight)
            layer.bias.addmv_(layer.weight.flatten(1), mean)

    @torch.no_grad()
    def after_step(*_: object) -> None:
        for layer, mean in means.items():
            layer.bias.addmv_(layer.weight.flatten(1), mean, alpha=-1)

    with ExitStack() as hooks:
        for layer in layers:
            hooks.enter_context(layer.register_forward_pre_hook(record_mean))
        hooks.enter_context(optimizer.register_step_pre_hook(before_step))
        hooks.enter_context(optimizer.register_step_post_hook(after_step))
        yield


def _compute_channel_mean(x: Tensor) -> Tensor:
    return x.mean((0, *range(2, x.dim())))
