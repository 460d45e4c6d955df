"""Signals and synthetic episodes for tests that need no trainer."""

from itertools import pairwise
from weakref import WeakKeyDictionary

import numpy as np
import torch
from scripted_game import behavior_spec

from mlagents_rcgvf.rollouts.segments import Episode, Segment
from mlagents_rcgvf.settings.parsing import parse_signal
from mlagents_rcgvf.settings.signals import SignalType
from mlagents_rcgvf.signals import lifelong
from mlagents_rcgvf.signals.batch import create_batch
from mlagents_rcgvf.signals.signal import Signal

VECTOR = behavior_spec(["rays"], continuous=1, branches=(3, 2))
PUBLISHED = {
    "bonus_exponent": 1,
    **dict.fromkeys(["scale_inputs", "scale_bonus", "episodic", "fade"], False),
    **dict.fromkeys(["ignore_done", "bootstrap_interrupted"], False),
}


def make_signal(spec=VECTOR, kind=SignalType.RC_GVF, seed=0, **block):
    return Signal(kind.value, spec, parse_signal(kind, block), seed)


def episode(length, seed=0, spec=VECTOR, **fields):
    rng, actions = np.random.default_rng(seed), spec.action_spec
    arrays = {
        "obs": [rng.random((length + 1, *s.shape), np.float32) for s in spec.observation_specs],
        "continuous": rng.normal(size=(length, actions.continuous_size)).astype(np.float32),
        "discrete": rng.integers(actions.discrete_branches, size=(length, actions.discrete_size)),
        "reward": np.zeros(length, np.float32),
    }
    return Segment(**arrays | fields)


def cut(whole, points):
    """Split a copy of an episode into segments at `points`."""
    shared = Episode()
    return [
        Segment(
            [obs[start : stop + 1] for obs in whole.obs],
            *(x[start:stop] for x in (whole.continuous, whole.discrete, whole.reward)),
            done_reached=whole.done_reached and stop == len(whole),
            interrupted=whole.interrupted and stop == len(whole),
            episode=shared,
        )
        for start, stop in pairwise(sorted({0, *points, len(whole)}))
    ]


_states = WeakKeyDictionary()  # By signal, then by episode.


def get_states(signal, segments):
    stored = _states.setdefault(signal, WeakKeyDictionary())
    return [stored.get(segment.episode, signal.initial_state) for segment in segments]


def observe_all(signal, segments):
    """Call `observe_segments`, and carry each episode's state as a mixer does."""
    output = signal.observe_segments(segments, get_states(signal, segments))
    _states[signal].update(zip((segment.episode for segment in segments), output.states))
    return output


def observe(signal, segments):
    return observe_all(signal, segments).bonus


@torch.no_grad()
def predict(signal, segments):
    """Return the targets and values. Only the episodes' predictor states advance."""
    states = get_states(signal, segments)
    initial = torch.tensor(np.stack([state.predictor_state for state in states]))
    batch = create_batch(segments, signal.model)
    prediction = lifelong.predict(signal.net, signal.settings, batch, initial)
    for segment, state, final in zip(segments, states, prediction.final_states):
        _states[signal][segment.episode] = state._replace(predictor_state=final.numpy())
    return prediction.returns, prediction.values
