import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st

from mlagents_rcgvf.rollouts.buffer import RolloutBuffer, Samples
from mlagents_rcgvf.rollouts.layout import Layout, unroll
from mlagents_rcgvf.rollouts.tensors import to_float

lengths = st.lists(st.integers(1, 12), min_size=1, max_size=5)


@given(lengths, st.integers(1, 15))
def test_windows_hold_each_step_once_and_stay_inside_their_segment(lengths, size):
    layout = Layout(lengths)
    rows, mask = layout.split_windows(size)
    assert rows[mask].tolist() == layout.step_rows.tolist()
    segment = np.searchsorted(layout.last_rows, rows)
    assert (segment == segment[:, :1]).all()


@given(lengths, st.integers(1, 15))
def test_unroll_gives_the_outputs_and_states_of_a_running_sum(lengths, size):
    layout = Layout(lengths)
    x, start = (
        torch.arange(1.0, layout.num_rows + 1),
        1000 * torch.arange(len(lengths))[:, None].float(),
    )

    def running_sum(rows, state):
        sums = state + x[rows].cumsum(1)
        return sums, sums[:, -1:]

    out, at_windows, carried = unroll(running_sum, layout, start, np.ones(len(lengths), bool), size)
    expected = torch.cat(
        [s + part.cumsum(0) for s, part in zip(start, x.split([n + 1 for n in lengths]))]
    )
    assert out.equal(expected)
    assert at_windows[:, 0].equal((expected - x)[layout.split_windows(size)[0][:, 0]])
    assert carried[:, 0].equal(expected[layout.last_rows - 1])


@given(st.lists(st.lists(st.tuples(st.integers(1, 9), st.booleans()), min_size=1), max_size=3))
def test_a_buffer_returns_what_it_was_given_in_bytes_or_floats(updates):
    buffer, generator = RolloutBuffer(expected_row_count=20), torch.Generator().manual_seed(0)
    for parts in updates:
        given = []
        for length, as_bytes in parts:
            rows = torch.randint(256, (length + 1, 2), dtype=torch.uint8, generator=generator)
            windows, mask = Layout([length]).split_windows(3)
            states = torch.zeros(len(windows), 0)
            buffer.add(Samples([rows if as_bytes else rows / 255], windows, mask, states))
            given.append(rows[:-1] / 255)
        taken = buffer.pop_samples()
        assert to_float(taken.columns[0])[taken.windows[taken.padding_mask]].equal(torch.cat(given))
        assert not buffer
