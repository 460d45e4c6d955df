"""Coverage and the map, on random walks."""

import numpy as np
import pytest
import torch
import yaml
from hypothesis import given
from hypothesis import strategies as st
from scripted_game import behavior_spec
from signal_data import episode, make_signal

from mlagents_rcgvf.diagnosis import situation_map
from mlagents_rcgvf.diagnosis.coverage import DistinctCellCounter, hash_cells
from mlagents_rcgvf.diagnosis.coverage_tracker import CoverageTracker
from mlagents_rcgvf.diagnosis.heat_map import SHADE_COUNT
from mlagents_rcgvf.diagnosis.situation_map import (
    LEFT_MARGIN,
    PANEL_GAP,
    PANEL_SIZE,
    TOP_MARGIN,
    SituationMap,
)
from mlagents_rcgvf.errors import UserError
from mlagents_rcgvf.signals.batch import create_batch

STEPS = 5000


def observe_noisy_vector(x, y, rng, start):
    """Index 4 is x and 7 is y. There are also a clock, x again, a speed, a flag and noise."""
    values = rng.normal(size=(len(x), 12))
    values[:, :3] = np.c_[start + np.arange(len(x)), np.diff(x, prepend=x[0]), 0 * x]
    values[:, 4], values[:, 7], values[:, 8] = 100 * x, y, 100 * np.r_[x[0], x[:-1]]
    return values


def observe_top_down_image(x, y, rng, start):
    pixels = (np.arange(20) + 0.5) / 20
    across, down = ((1 - 10 * abs(pixels - c[:, None])).clip(0) for c in (x, 1 - y))
    return (down[:, :, None] * across[:, None, :])[:, None].repeat(3, 1)


def observe_beacon_ranges(x, y, rng, start):
    """Distances to beacons, in a list of entities whose order changes."""
    beacons = np.array([[-1, 0], [0, -1], [2, 2], [2, 0]])
    ranges = np.hypot(x[:, None] - beacons[:, 0], y[:, None] - beacons[:, 1])
    rows = ranges[..., None] * np.r_[np.eye(3), np.ones((1, 3))]
    return rows[np.arange(len(x))[:, None], rng.random((len(x), 4)).argsort(1)]


VIEWS = {
    "rays": observe_noisy_vector,
    "camera": observe_top_down_image,
    "buffer": observe_beacon_ranges,
}


class RandomWalk:
    def __init__(self, sensor, **settings):
        self.spec, self.view = behavior_spec([sensor]), VIEWS[sensor]
        self.model = make_signal(self.spec, **settings).model
        self.tracker = CoverageTracker(self.spec, self.model)
        self.rng, self.clock = np.random.default_rng(0), 0

    def run_episodes(self, width=0.4, episode_count=1):
        """Walk in the part of a unit square that is left of `width`, and return the stats."""
        for _ in range(episode_count):
            free = self.rng.normal(0, 0.04, (2, STEPS + 1)).cumsum(1)
            x, y = abs(free[0] % (2 * width) - width), abs(free[1] % 2 - 1)
            obs = self.view(x, y, self.rng, self.clock).astype(np.float32)
            self.clock += STEPS
            self.batch = create_batch(
                [episode(STEPS, spec=behavior_spec([]), obs=[obs])], self.model
            )
            self.tracker.add(self.batch, np.where(y[1:] > 0.8, 1.0, -0.1))
        return self.tracker.pop_stats()


def split_panels(image):
    """Return both panels as palette indices: heat from 0 up, and grays below 0."""
    rows = np.array(image).astype(int)[TOP_MARGIN : TOP_MARGIN + PANEL_SIZE] - SHADE_COUNT
    return rows[:, LEFT_MARGIN : LEFT_MARGIN + PANEL_SIZE], rows[
        :, LEFT_MARGIN + PANEL_SIZE + PANEL_GAP :
    ][:, :PANEL_SIZE]


@pytest.mark.parametrize("sensor", VIEWS)
def test_coverage_levels_off_and_rises_when_the_area_grows(sensor):
    walk = RandomWalk(sensor)
    early, late = (walk.run_episodes(episode_count=4)["Coverage"] for _ in range(2))
    opened = walk.run_episodes(width=1, episode_count=2)["Coverage"]
    cornered = walk.run_episodes(width=0.02)
    assert 30 < early <= late < 1.15 * early and opened > 1.4 * late
    assert cornered["Recent Coverage"] < cornered["Coverage"] / 2


@given(st.integers(1, 50_000), st.integers(-(10**6), 10**6))
def test_cells_are_counted_once_each(count, offset):
    cells = np.stack(np.unravel_index(np.arange(count), (20,) * 4), 1) + offset
    counter = DistinctCellCounter()
    counter.add(hash_cells(np.r_[cells, cells[::2]]))
    assert counter.estimate_count() == pytest.approx(count, rel=0.01, abs=1)


def test_millions_of_cells_fit_in_the_same_memory():
    counter = DistinctCellCounter()
    counter.add(hash_cells(np.arange(3_000_000)[:, None]))
    assert counter.estimate_count() == pytest.approx(3_000_000, rel=0.01)
    assert counter.bitmap.nbytes == 2**20


@pytest.mark.parametrize("sensor", ["rays", "camera"])
def test_map_detects_the_position_axes(sensor):
    walk = RandomWalk(sensor)
    walk.run_episodes(width=1)
    walk.tracker.pop_image()
    walk.run_episodes(width=0.4, episode_count=2)
    visits, bonus = split_panels(walk.tracker.pop_image())
    assert (visits[:, :80] >= 0).mean() > 0.95 and (visits[:, 110:] < 0).all()
    assert (bonus[:32, :80] == SHADE_COUNT - 1).mean() > 0.9 and bonus[64:].max() == 0
    assert walk.tracker.pop_image() is None


def test_axes_fall_back_to_slow_features():
    walk = RandomWalk("buffer")
    walk.run_episodes(width=1)
    visits, bonus = split_panels(walk.tracker.pop_image())
    assert (visits >= 0).mean() > 0.25  # The room is spread out, and its bonus strip stays apart.
    assert (bonus == SHADE_COUNT - 1).sum() > 0.6 * (bonus > 0).sum()


def test_configured_axes_override_saved_axes():
    first = RandomWalk("rays")
    first.run_episodes()
    walk = RandomWalk("rays", map_axes=yaml.safe_load("[rays:7, rays:4]"))
    walk.tracker.load_state_dict(first.tracker.state_dict())
    walk.run_episodes()
    _, bonus = split_panels(walk.tracker.pop_image())
    assert bonus[:, :176].max() == 0 and bonus[:, 208:].max() == SHADE_COUNT - 1


@pytest.mark.parametrize(
    "axes, message",
    [
        ([0, 2], "each written as SENSOR:INDEX"),
        (["rays:0"], "must be two values"),
        (["rays:-1", "rays:0"], "must be two values"),
        (["rays:0", "camera:1"], r"vector sensors are \['rays'\]"),
    ],
)
def test_invalid_axes_are_rejected(axes, message):
    with pytest.raises(UserError, match=message):
        make_signal(behavior_spec(["rays", "camera"]), map_axes=axes)


@pytest.mark.parametrize("sensor", VIEWS)
def test_loaded_tracker_matches_the_saved_one(sensor):
    walk = RandomWalk(sensor)
    walk.run_episodes()
    resumed = CoverageTracker(walk.spec, walk.model)
    resumed.load_state_dict({key: array.copy() for key, array in walk.tracker.state_dict().items()})
    stats = walk.run_episodes(width=1)
    resumed.add(walk.batch, np.zeros(STEPS))
    assert resumed.pop_stats() == stats
    assert (split_panels(resumed.pop_image())[0] == split_panels(walk.tracker.pop_image())[0]).all()


def test_tracker_changes_neither_input_nor_random_state():
    walk = RandomWalk("camera")
    before = torch.get_rng_state(), np.random.get_state()[1:3]  # noqa: NPY002
    walk.run_episodes()
    assert walk.batch.inputs[0].equal(create_batch(walk.batch.segments, walk.model).inputs[0])
    assert torch.get_rng_state().equal(before[0])
    np.testing.assert_equal(np.random.get_state()[1:3], before[1])  # noqa: NPY002


def test_constant_observation_has_coverage_one():
    spec = behavior_spec(["vector"])
    model = make_signal(spec).model
    tracker, still = CoverageTracker(spec, model), [np.ones((STEPS + 1, 3), np.float32)]
    tracker.add(create_batch([episode(STEPS, spec=spec, obs=still)], model), np.zeros(STEPS))
    assert tracker.pop_stats()["Coverage"] == 1
    assert (split_panels(tracker.pop_image())[0] == SHADE_COUNT - 1).all()


def test_grid_map_has_no_gaps_and_shows_earlier_visits_in_gray():
    position_map = SituationMap()
    position_map.add(np.array([[0, 0], [2, 1]]), np.zeros(2))
    position_map.pop_image(["x", "y"])
    position_map.add(np.array([[0, 0]] * 100 + [[1, 0]] * 10), np.r_[np.full(100, -1), np.ones(10)])
    visits, bonus = split_panels(position_map.pop_image(["x", "y"]))
    assert visits[60::120, 40::80].tolist() == [[-1, -1, -3], [15, 8, -1]]
    assert (bonus[120:, :80] == 0).all() and (bonus[120:, 80:160] == 15).all()


def test_the_maps_memory_is_bounded_and_no_visit_is_lost():
    position_map, rng = SituationMap(), np.random.default_rng(0)
    for scale in range(1, 6):
        position_map.add(rng.random((60_000, 2)) * scale, np.ones(60_000))
        assert len(position_map.points) <= situation_map.STORED_BIN_COUNT**2
    assert position_map.points[:, 2:].sum(0).tolist() == [300_000, 300_000]
