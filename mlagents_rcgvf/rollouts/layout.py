"""The row layout of concatenated segments, and recurrent networks unrolled over it."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

# (rows [B, L], state [B, S]) to (outputs [B, L, ...], state [B, S])
Recurrence = Callable[[Tensor, Tensor], tuple[Tensor, Tensor]]


class Layout:
    """A segment of T steps takes T + 1 rows: the last holds the observation after its last step."""

    def __init__(self, lengths: Sequence[int] | np.ndarray):
        self.lengths = np.asarray(lengths)
        self.step_ends = np.cumsum(self.lengths)
        self.last_rows = self.step_ends + np.arange(len(lengths))
        self.first_rows = self.last_rows - self.lengths
        self.num_rows = int(self.last_rows[-1]) + 1
        self.step_rows = np.delete(np.arange(self.num_rows), self.last_rows)

    def fill_steps(self, value: float, at_ends: float | np.ndarray) -> np.ndarray:
        """Return `value` for every step, but `at_ends` for the last step of each segment."""
        values = np.full(len(self.step_rows), value, np.float32)
        values[self.step_ends - 1] = at_ends
        return values

    def get_row_slices(self) -> list[slice]:
        """Return the rows of each segment."""
        return [slice(first, last + 1) for first, last in zip(self.first_rows, self.last_rows)]

    def to_rows(self, per_step: Tensor) -> Tensor:
        """Scatter per-step values to rows, with zeros in the last row of each segment."""
        per_row = per_step.new_zeros(self.num_rows, *per_step.shape[1:])
        per_row[self.step_rows] = per_step
        return per_row

    def shift_to_next_rows(self, per_step: Tensor, first: Tensor) -> Tensor:
        """Give each row the value of the preceding step, and each segment's first row `first`."""
        per_row = per_step.new_empty(self.num_rows, *per_step.shape[1:])
        per_row[self.step_rows + 1], per_row[self.first_rows] = per_step, first
        return per_row

    def split_windows(self, length: int) -> tuple[np.ndarray, np.ndarray]:
        """Split each segment's steps into windows. Return their rows [W, length] and padding mask.

        Padding repeats the segment's last step.
        """
        starts = [np.arange(*ends, length) for ends in zip(self.first_rows, self.last_rows)]
        ends = np.repeat(self.last_rows, [len(segment) for segment in starts])[:, None]
        rows = np.concatenate(starts)[:, None] + np.arange(length)
        return np.minimum(rows, ends - 1), rows < ends


def unroll(
    network: Recurrence, layout: Layout, state: Tensor, continuing: np.ndarray, window: int
) -> tuple[Tensor, Tensor, Tensor]:
    """Run `network` over all segments at once, from one `state` each.

    Returns the output for each row, the initial state of each of `layout.split_windows(window)`,
    and the state after the last step of each segment that is `continuing` (meaningless elsewhere).
    That state has not seen the last row, which is also the first row of the next segment.
    """
    lengths = layout.lengths
    windows = -(-lengths // window)
    first_window = np.cumsum(windows) - windows
    window_states = state.new_empty(int(windows.sum()), state.shape[1])
    state, final_state = state.clone(), state.clone()
    outputs, output_rows = [], []
    cuts = {*range(0, lengths.max(), window), *lengths[continuing], lengths.max() + 1}
    for start, stop in pairwise(sorted(cuts)):
        if start % window == 0:
            active = np.flatnonzero(lengths > start)
            window_states[first_window[active] + start // window] = state[active]
        live = np.flatnonzero(lengths >= start)
        rows = layout.first_rows[live, None] + np.arange(start, stop)
        last = layout.last_rows[live, None]
        index = torch.as_tensor(np.minimum(rows, last), device=state.device)
        output, state[live] = network(index, state[live])
        outputs.append(output.flatten(0, 1))
        output_rows.append(np.where(rows <= last, rows, layout.num_rows).ravel())
        finished = np.flatnonzero(lengths == stop)
        final_state[finished] = state[finished]
    order = np.argsort(np.concatenate(output_rows), kind="stable")[: layout.num_rows]
    return torch.cat(outputs)[order], window_states, final_state
