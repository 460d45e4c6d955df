import sys

import gymnasium
import numpy as np
import pytest
from minigrid.core.world_object import Ball
from minigrid.envs import EmptyEnv
from minigrid.envs.wfc.config import WFC_PRESETS
from minigrid.wrappers import ImgObsWrapper
from training import Run, create_behavior_config

from rcgvf_envs import catalog
from rcgvf_envs.batched import EnvError


@pytest.mark.parametrize(
    ("task", "args", "sensors"),
    [
        ("KeyCorridorS3R3", [], {"view": (637,)}),
        ("ObstructedMaze-2Dlh", [], {"view": (686,)}),
        ("MultiRoom-N7-S8", [], {"view": (539,)}),
        ("Empty-5x5", [], {"view": (441,)}),
        ("DoorKey-5x5", [], {"view": (833,)}),
        ("KeyCorridorS3R3", ["panorama=true"], {"view": (637,), "panorama": (2548,)}),
        ("Empty-5x5", ["view=raw", "panorama=true"], {"view": (3, 7, 7), "panorama": (12, 7, 7)}),
    ],
)
def test_sensors(task, args, sensors):
    env = catalog.make(f"gym:MiniGrid-{task}-v0", 2, 0, args)
    assert {spec.name: spec.shape for spec in env.spec.observation_specs} == sensors
    assert [batch.shape[1:] for batch in env.reset()] == list(sensors.values())
    assert env.spec.action_spec.discrete_branches == (7,)


@pytest.mark.parametrize(("rooms", "size"), [(7, 4), (7, 8), (10, 4), (12, 10)])
def test_added_multiroom_tasks(rooms, size):
    task = catalog.make(f"gym:minigrid:MiniGrid-MultiRoom-N{rooms}-S{size}-v0", 1, 0).envs[0]
    assert (len(task.rooms), task.maxRoomSize, task.max_steps) == (rooms, size, 20 * rooms)


def test_positions_point_at_the_agent_in_the_picture():
    env = catalog.make("gym:MiniGrid-DistShift1-v0", 2, 0)  # 9 by 7, starting at (1, 1).
    env.reset()
    env.step(np.zeros((2, 0)), np.array([[2], [1]]))
    np.testing.assert_allclose(env.positions(), [[2.5 / 9, 1.5 / 7], [1.5 / 9, 1.5 / 7]])
    for agent, (right, down) in enumerate(env.positions()):
        picture = env.render(agent)
        red, green, blue = picture[int(down * len(picture)), int(right * picture.shape[1])]
        assert red == 255 and green == blue < 100


@pytest.mark.parametrize(
    ("id", "args", "message"),
    [
        ("MiniGrid-KeyCorridor-S3R3-v0", [], "Did you mean 'MiniGrid-KeyCorridorS3R3-v0'"),
        ("MiniGrid-Empty-5x5-v0", ["view=rgb"], "one_hot or raw, not 'rgb'"),
        ("MiniGrid-Empty-5x5-v0", ["view=[raw]"], "one_hot or raw"),
        ("MiniGrid-Empty-5x5-v0", ["panorama=2"], "true or false, not '2'"),
        ("MiniGrid-Empty-5x5-v0", ["panorma=true"], "unexpected keyword argument 'panorma'"),
        ("MiniGrid-Empty-5x5-v0", ["agent_view_size=4"], "agent_view_size=4"),
    ],
)
def test_bad_requests(id, args, message):
    with pytest.raises(EnvError, match=message):
        catalog.make(f"gym:{id}", 2, 0, args)


def test_missing_minigrid(monkeypatch):
    monkeypatch.setitem(sys.modules, "minigrid", None)
    with pytest.raises(EnvError, match="pip install minigrid"):
        catalog.make("gym:MiniGrid-Empty-5x5-v0", 1, 0)


def test_wfc_names_what_it_lacks(monkeypatch, tmp_path):
    pattern = tmp_path / "maze.png"
    monkeypatch.setattr(WFC_PRESETS["MazeSimple"], "pattern_path", pattern)
    monkeypatch.setitem(sys.modules, "imageio.v2", None)
    with pytest.raises(EnvError, match=r"maze\.png, which minigrid's wheel leaves out"):
        catalog.make("gym:MiniGrid-WFC-MazeSimple-v0", 1, 0)
    pattern.touch()
    with pytest.raises(EnvError, match="package that is missing: imageio"):
        catalog.make("gym:MiniGrid-WFC-MazeSimple-v0", 1, 0)


class GlowingBall(Ball):
    def encode(self):
        return 6, 2, 1


class GlowingRoom(EmptyEnv):
    def _gen_grid(self, width, height):
        super()._gen_grid(width, height)
        self.put_obj(GlowingBall(), 2, 1)


def test_an_unknown_code_is_refused_as_one_hot_and_kept_as_raw():
    gymnasium.register("Glowing-v0", GlowingRoom)
    with pytest.raises(EnvError, match=r"GlowingRoom shows the object 'ball' .* state code 1"):
        catalog.make("gym:Glowing-v0", 1, 0)
    (view,) = catalog.make("gym:Glowing-v0", 1, 0, ["view=raw"]).reset()
    assert view[0, :, 3, 5].tolist() == [6, 2, 1]


def register_glowing_room():
    gymnasium.register("GlowingRoom-v0", GlowingRoom)


def test_the_advice_for_a_custom_object_leads_to_training(tmp_path):
    def start_run(name, encoder, *env_args):
        config = create_behavior_config(
            max_steps=100, network_settings={"vis_encode_type": encoder}
        )
        arguments = ["--env", "gym:GlowingRoom-v0", "--num-areas", 2, "--env-args", *env_args]
        return Run(tmp_path, config, *arguments, name=name, prepare=register_glowing_room)

    start_run("one_hot", "simple").assert_refused(
        "view=raw, and set 'vis_encode_type: fully_connected'"
    )
    start_run("raw", "simple", "view=raw").assert_refused(
        "vis_encode_type to fully_connected or match3"
    )
    assert start_run("advised", "fully_connected", "view=raw").finish().get_step() >= 100


def test_a_wrapped_task_is_an_ordinary_environment():
    gymnasium.register("WrappedEmpty-v0", lambda: ImgObsWrapper(EmptyEnv()))
    (batch,) = catalog.make("gym:WrappedEmpty-v0", 1, 0).reset()
    image = EmptyEnv().reset()[0]["image"]
    np.testing.assert_allclose(batch[0], image.transpose(2, 0, 1).ravel() / 255, rtol=1e-6)
