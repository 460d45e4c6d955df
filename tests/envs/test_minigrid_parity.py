"""For the same seeds and actions, the bridge returns exactly what plain minigrid does."""

import gymnasium
import pytest
from minigrid.core.world_object import Door
from minigrid.envs import DoorKeyEnv, MultiRoomEnv
from minigrid_play import busy_player, compare, random_player

from rcgvf_envs.gym.minigrid.multiroom import skip_failed_layouts

BOTH = (random_player, busy_player)
KEYS = "opened unlocked carried dropped won"


@pytest.mark.parametrize(
    ("id", "steps", "must_happen"),
    [
        ("MiniGrid-KeyCorridorS3R3-v0", 280, f"{KEYS} interrupted"),
        ("MiniGrid-KeyCorridorS4R3-v0", 490, f"{KEYS} interrupted"),
        ("MiniGrid-KeyCorridorS5R3-v0", 760, f"{KEYS} interrupted"),
        ("MiniGrid-ObstructedMaze-2Dl-v0", 590, f"{KEYS} interrupted"),
        ("MiniGrid-ObstructedMaze-2Dlh-v0", 590, f"{KEYS} interrupted"),
        ("MiniGrid-ObstructedMaze-2Dlhb-v0", 590, "opened unlocked carried dropped interrupted"),
        ("MiniGrid-MultiRoom-N7-S4-v0", 300, "opened won interrupted"),
        ("MiniGrid-MultiRoom-N7-S8-v0", 300, "opened won interrupted"),
        ("MiniGrid-MultiRoom-N10-S4-v0", 210, "opened won interrupted"),
        ("MiniGrid-MultiRoom-N12-S10-v0", 250, "opened won interrupted"),
        ("MiniGrid-Empty-8x8-v0", 260, "won ended"),
        ("MiniGrid-DoorKey-8x8-v0", 200, "opened unlocked carried won"),
        ("MiniGrid-FourRooms-v0", 200, "won interrupted"),
        ("MiniGrid-LavaCrossingS9N2-v0", 200, "won"),
        ("MiniGrid-Dynamic-Obstacles-6x6-v0", 200, "ended"),
        ("MiniGrid-BlockedUnlockPickup-v0", 400, "opened unlocked carried dropped"),
        ("MiniGrid-LockedRoom-v0", 400, "opened carried interrupted"),
        ("MiniGrid-MemoryS7-v0", 250, "ended"),
        ("MiniGrid-Fetch-8x8-N3-v0", 100, "carried won"),
        ("MiniGrid-PutNear-6x6-N2-v0", 100, "carried ended"),
        ("MiniGrid-RedBlueDoors-6x6-v0", 100, "opened won"),
        ("MiniGrid-Playground-v0", 200, "opened carried dropped interrupted"),
        ("BabyAI-PutNextS5N2Carrying-v0", 210, "carried dropped ended"),
        ("BabyAI-KeyInBox-v0", 300, "unlocked carried won"),
    ],
)
def test_random_and_busy_play(id, steps, must_happen):
    seen = compare(id, BOTH, steps)
    assert [event for event in must_happen.split() if not seen[event]] == []


@pytest.mark.parametrize(("raw", "panorama"), [(True, False), (True, True), (False, True)])
def test_raw_view_and_panorama(raw, panorama):
    seen = compare("MiniGrid-KeyCorridorS3R3-v0", BOTH, 100, raw, panorama, max_steps=80)
    assert seen["opened"] and seen["carried"] and seen["ended"]


@pytest.mark.parametrize(
    ("id", "arguments"),
    [
        ("MiniGrid-DoorKey-8x8-v0", {"agent_view_size": 3, "max_episode_steps": 30}),
        ("MiniGrid-DoorKey-8x8-v0", {"agent_view_size": 9, "see_through_walls": True, "size": 6}),
        ("MiniGrid-KeyCorridorS3R1-v0", {"obj_type": "box", "max_steps": 40}),
        ("MiniGrid-MultiRoom-N6-v0", {"minNumRooms": 2, "height": 30, "max_steps": 20}),
    ],
)
def test_constructor_arguments(id, arguments):
    assert compare(id, BOTH, 80, **arguments)["ended"]


class HauntedDoorKey(DoorKeyEnv):
    """Changes objects far from the agent, which no task of minigrid's does."""

    def step(self, action):
        for thing in self.grid.grid:
            if isinstance(thing, Door):
                thing.is_open = self.step_count % 3 == 0
        return super().step(action)


def test_a_subclass_is_shown_its_own_view():
    gymnasium.register("Haunted-v0", HauntedDoorKey, kwargs={"size": 6, "max_steps": 40})
    assert compare("Haunted-v0", BOTH, 60, panorama=True)["ended"]


@pytest.mark.parametrize(
    ("rooms", "size", "width"), [(1, 4, 25), (7, 8, 25), (10, 4, 25), (5, 7, 16)]
)
def test_multiroom_skips_to_the_same_level_in_one_attempt(rooms, size, width):
    plain, quick = (MultiRoomEnv(rooms, rooms, size, width=width) for _ in range(2))
    skip_failed_layouts(quick)
    place, attempts = quick._placeRoom, []

    def counted(left, roomList, **rest):
        attempts.append(not roomList)
        return place(left, roomList, **rest)

    quick._placeRoom = counted
    for seed in range(20):
        plain.reset(seed=seed)
        quick.reset(seed=seed)
        assert quick.hash() == plain.hash()
        assert quick.np_random.bit_generator.state == plain.np_random.bit_generator.state
    assert sum(attempts) == 20
