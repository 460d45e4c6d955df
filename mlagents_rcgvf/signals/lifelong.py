"""The lifelong bonus: the predictor's error on the discounted future of the random features."""

from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from mlagents_rcgvf.core.bonus import BONUSES
from mlagents_rcgvf.core.returns import compute_lambda_returns
from mlagents_rcgvf.rollouts.buffer import Samples
from mlagents_rcgvf.rollouts.layout import unroll
from mlagents_rcgvf.settings.signals import RCGVFSettings
from mlagents_rcgvf.signals.batch import Batch
from mlagents_rcgvf.signals.model import Networks


class PredictorColumns(NamedTuple):
    inputs: list[Tensor]  # Scaled.
    extras: list[Tensor]  # The previous action and the previous features, if the settings use them.
    targets: Tensor


class Prediction(NamedTuple):
    bonus: Tensor  # [steps], float64 on the CPU.
    features: Tensor  # [rows, features]
    returns: Tensor  # [steps, heads, features]
    values: Tensor  # [steps, heads, features]
    samples: Samples[PredictorColumns]
    final_states: Tensor  # [segments, state size]


def predict(
    net: Networks, s: RCGVFSettings, batch: Batch, states: Tensor, scores_only: bool = False
) -> Prediction:
    """Run the predictor over `batch`, without side effects.

    A row of `states` [segments, state size] is the concatenation of the LSTM memory, the previous
    action and the previous features. It is zero at the start of an episode. `scores_only` runs
    the LSTM in a single call, which leaves `samples` and `final_states` meaningless.
    """
    layout = batch.layout
    steps = batch.to_tensor(layout.step_rows)
    inputs = net.inputs(batch.inputs)
    z = net.features(inputs)
    z_t = z[steps]
    memory, previous_action, previous_features = states.split(net.state_sizes, 1)
    extras = []
    if s.use_previous_action:
        extras.append(layout.shift_to_next_rows(batch.actions, previous_action))
    if s.use_previous_features:
        extras.append(layout.shift_to_next_rows(z_t, previous_features))

    run_predictor = partial(net.predictor, inputs, extras)
    done = np.array([segment.done_reached for segment in batch.segments])
    length = s.network_settings.memory.sequence_length if s.recurrent else 1
    if s.recurrent:
        length = int(layout.lengths.max()) + 1 if scores_only else length
        continuing = ~(done | scores_only)
        v, window_memories, memory = unroll(run_predictor, layout, memory, continuing, length)
    else:
        (v,), _ = run_predictor(batch.to_tensor(np.arange(layout.num_rows))[None], memory[:1])
        window_memories = memory.new_empty(len(steps), 0)

    if s.bootstrap_interrupted:
        done = np.array([segment.terminal for segment in batch.segments])
    discount_t = batch.to_tensor(layout.fill_steps(s.gvf_gamma, np.where(done, 0, s.gvf_gamma)))
    lambda_t = batch.to_tensor(layout.fill_steps(s.gvf_lambda, 0))
    g_t, v_t = compute_lambda_returns(z_t[:, None], discount_t, v[steps + 1], lambda_t), v[steps]

    columns, last = PredictorColumns(inputs, extras, layout.to_rows(g_t)), layout.step_ends - 1
    return Prediction(
        bonus=BONUSES[s.bonus](g_t, v_t).cpu().double(),
        features=z,
        returns=g_t,
        values=v_t,
        samples=Samples(columns, *layout.split_windows(length), window_memories),
        final_states=torch.cat([memory, batch.actions[last], z_t[last]], 1),
    )


def compute_predictor_loss(
    net: Networks, samples: Samples[PredictorColumns], window_indices: np.ndarray
) -> Tensor:
    """Return the mean squared error over the steps of some windows."""
    inputs, extras, targets = samples.columns
    rows, mask, memories = samples.select_windows(window_indices)
    values, _ = net.predictor(inputs, extras, rows, memories)
    errors = (values - targets[rows]).square().mean((2, 3))
    return (errors * mask).sum() / mask.sum()
