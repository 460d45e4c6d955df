"""Positions the number label of each line in a chart."""

from collections.abc import Iterator, Sequence

import numpy as np

from mlagents_rcgvf.cli.report.statistics import Band

CANDIDATE_FRACTIONS = np.linspace(0.97, 0.03, 48)  # Of a line's length, in order of preference.
LABEL_SIZE = 0.07  # As a fraction of the chart's width and height.


def place_labels(bands: Sequence[Band]) -> Iterator[tuple[float, float]]:
    """Yield a point on each line that avoids earlier labels first, and other lines second."""
    width = max(band.x[-1] for band in bands) or 1
    height = np.ptp(np.concatenate([band.mean for band in bands])) or 1
    xs = np.array([band.x[0] + CANDIDATE_FRACTIONS * np.ptp(band.x) for band in bands])
    ys = np.array([np.interp(x, band.x, band.mean) for x, band in zip(xs, bands)])
    line_distances, label_distances = np.full((2, *xs.shape), LABEL_SIZE)
    for i, band in enumerate(bands):
        gaps = abs(ys - np.interp(xs, band.x, band.mean, np.inf, np.inf)) / height
        gaps[i] = np.inf
        line_distances = np.minimum(line_distances, gaps)
    for i in range(len(bands)):
        best = np.lexsort((-line_distances[i], -label_distances[i]))[0]
        x, y = xs[i, best], ys[i, best]
        label_distances = np.minimum(
            label_distances, np.maximum(abs(xs - x) / width, abs(ys - y) / height)
        )
        yield x, y
