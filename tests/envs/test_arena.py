import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rcgvf_envs.arena import motion
from rcgvf_envs.arena.bodies import agent_at, box, join
from rcgvf_envs.arena.rays import fan, perceive

seeds = st.integers(0, 2**32 - 1)


def look(agent, boxes, rays):
    """What each ray reports in a world with three tags."""
    out = np.zeros((1, 1, len(rays), 5), np.float32)
    perceive(agent, join(boxes)[None], rays[None], out)
    return out[0, 0]


def gaps(points, boxes):
    """Distances [point, box]."""
    centres = np.stack([boxes[axis] for axis in "xyz"], axis=1)
    halves = np.stack([boxes[f"half_{axis}"] for axis in "xyz"], axis=1)
    return np.linalg.norm(np.maximum(abs(points[:, None] - centres) - halves, 0), axis=2)


def test_rays_go_ahead_then_right_and_left_by_turns():
    rays = fan(3, 75, 35, rise=10)
    angles = np.degrees(np.arctan2(rays["right"], rays["ahead"]))
    assert angles == pytest.approx([0, 25, -25, 50, -50, 75, -75])
    assert rays["length"] == pytest.approx(36.401, abs=1e-3)
    assert rays["radius"] == pytest.approx(0.520, abs=1e-3)


def test_a_ray_reports_the_nearest_tag_and_how_far_the_sphere_went():
    agent = agent_at(0.5)
    agent["yaw"] = 90
    boxes = [
        box(0, (8, 1, 0), (1, 2, 1)),
        box(1, (5, 1, 0), (1, 2, 1)),
        box(2, (0, 1, -7), (1, 2, 1)),
    ]
    ahead, right, left = look(agent, boxes, fan(1, 90, 10))
    assert ahead == pytest.approx([0, 1, 0, 0, 0.4])
    assert right == pytest.approx([0, 0, 1, 0, 0.6])
    assert left == pytest.approx([0, 0, 0, 1, 1])


def test_absent_boxes_and_boxes_overlapped_at_the_start_are_not_seen():
    absent, overlapped = box(0, (0, 1, 5), (1, 2, 1)), box(1, (0, 1, 0.9), (1, 2, 1))
    absent["present"] = False
    assert look(agent_at(0.5), [absent, overlapped], fan(1, 90, 10))[0].tolist() == [0, 0, 0, 1, 1]


@given(seeds)
def test_rays_agree_with_moving_a_sphere_in_small_steps(seed):
    rng = np.random.default_rng(seed)
    centres, sizes = rng.uniform((-12, 0, -12), (12, 4, 12), (15, 3)), rng.uniform(0.1, 4, (15, 3))
    boxes = join([box(0, centre, size) for centre, size in zip(centres, sizes)])
    agent, rays = agent_at(0.5), fan(3, 90, 12, rise=rng.uniform(0, 4))
    agent["yaw"] = yaw = rng.uniform(0, 360)
    fractions = np.linspace(0, 1, 1001)
    for ray, reported in zip(rays, look(agent, [boxes], rays)):
        angle = np.radians(yaw) + np.arctan2(ray["right"], ray["ahead"])
        level = np.hypot(ray["right"], ray["ahead"])
        end = ray["length"] * np.array([level * np.sin(angle), ray["up"], level * np.cos(angle)])
        inside = gaps(fractions[:, None] * end + (0, 0.5, 0), boxes) <= ray["radius"]
        hit = inside[:, ~inside[0]].any(axis=1)
        assert reported[-1] == pytest.approx(fractions[hit].min(initial=1), abs=2e-3)


def test_top_speed_is_unitys():
    agent = agent_at(0.5)[0]
    for _ in range(400):
        motion.drive(agent, motion.FORWARD, 4.0, 2.0, motion.GRAVITY)
    assert (agent["vx"], agent["vz"]) == pytest.approx((0, 42.35), abs=0.005)


def test_a_body_shoved_through_a_wall_returns_to_its_side_and_rubs_along_it():
    body = agent_at(0.5)[0]
    body["last_x"], body["x"], body["vx"], body["vz"] = 3.9, 5.8, 10, 8
    motion.keep_out(body, box(0, (5, 1, 0), (1, 2, 20)))
    assert (body["x"], body["vx"], body["vz"]) == pytest.approx((4, 0, 8 - 0.6 * 10))


@given(seeds)
def test_a_collision_parts_the_bodies_keeps_momentum_and_adds_no_energy(seed):
    rng = np.random.default_rng(seed)
    pair = join([agent_at(0.5), box(0, (0, 0.5, 0), (1, 1, 1), radius=0.55, mass=2)])
    pair["x"], pair["z"] = rng.uniform(-0.35, 0.35, (2, 2))
    pair["vx"], pair["vz"] = before = rng.uniform(-40, 40, (2, 2))
    motion.collide(pair[0], pair[1])
    after, masses = np.stack([pair["vx"], pair["vz"]]), [25, 2]
    assert np.hypot(np.diff(pair["x"]), np.diff(pair["z"])) == pytest.approx(1.11)
    assert after @ masses == pytest.approx(before @ masses)
    assert (after**2 @ masses).sum() <= (before**2 @ masses).sum() + 1e-6
