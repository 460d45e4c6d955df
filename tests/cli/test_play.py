import io
import json
from types import SimpleNamespace
from unittest.mock import MagicMock, Mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mlagents_envs.base_env import ActionTuple, DecisionSteps, TerminalSteps
from mlagents_envs.communicator_objects.unity_message_pb2 import UnityMessageProto
from mlagents_envs.side_channel.engine_configuration_channel import (
    EngineConfig,
    EngineConfigurationChannel,
)
from mlagents_envs.side_channel.environment_parameters_channel import EnvironmentParametersChannel
from mlagents_envs.side_channel.side_channel_manager import SideChannelManager
from mlagents_envs.side_channel.stats_side_channel import StatsSideChannel
from PIL import Image, ImageSequence
from scripted_game import behavior_spec
from training import write_player_script

from mlagents_rcgvf.cli.options import parse_options
from mlagents_rcgvf.cli.play import environments, evaluation, gif, recording
from mlagents_rcgvf.cli.play.camera import extract_camera_image
from mlagents_rcgvf.cli.play.episodes import EpisodeSampler, sample_episodes
from mlagents_rcgvf.cli.play.successes import match_successes
from mlagents_rcgvf.diagnosis import visit_map
from mlagents_rcgvf.diagnosis.heat_map import SHADE_COUNT
from mlagents_rcgvf.errors import UserError
from rcgvf_envs import catalog
from rcgvf_envs.adapter import MLAgentsEnv
from rcgvf_envs.batched import EnvError
from rcgvf_envs.gym.observations import sensor_spec


def sample_fixed_lengths(lengths, size, step_limit=100):
    """Agent i's episodes all take lengths[i] steps, and each step's reward is 1."""
    sampler, lengths = EpisodeSampler(size, step_limit), np.array(lengths)
    ids, t = np.arange(len(lengths)), 0
    while not sampler.is_complete:
        ended = (t % lengths == 0) & (t > 0)
        zeros = np.zeros(ended.sum())
        decisions = DecisionSteps([], ~ended * float(t > 0), ids, None, 0 * ids, 0 * ids)
        terminals = TerminalSteps([], zeros + 1, zeros > 0, ids[ended], zeros, zeros)
        sampler.add_step(decisions, terminals, (lengths[ended] > 1).tolist())
        t += 1
    return sampler.episodes


@given(st.lists(st.integers(1, 9), min_size=1, max_size=5), st.integers(1, 12))
def test_sample_holds_the_first_episodes_to_start(lengths, size):
    starts = sorted((k * n, agent) for agent, n in enumerate(lengths) for k in range(size))
    expected_lengths = [lengths[agent] for _, agent in starts[:size]]
    assert [(e.step_count, e.total_reward, e.won) for e in sample_fixed_lengths(lengths, size)] == [
        (n, n, n > 1) for n in expected_lengths
    ]


def test_endless_episode_is_truncated_and_counted_once():
    episodes = sample_fixed_lengths([10**9], 3, step_limit=5)
    assert [(e.total_reward, e.ended) for e in episodes] == [(5, False)]


@pytest.mark.parametrize(
    "stats, groups, expected",
    [
        ({"Game/Success": [0, 1], "Game/Speed": [3, 3]}, [0, 0], [False, True]),
        ({"Game/Success": [1, 0]}, [7, 0, 7], [True, False, True]),
        ({"A/Success": [0], "Walker/Success": [1]}, [0], [True]),
        ({"Door/Success": [0, 0, 0], "Game/Success": [1]}, [0], [True]),
        ({"Game/Success": [1]}, [0, 0], None),
        ({"Game/Successes": [1]}, [0], None),
    ],
)
def test_successes_are_matched_to_ended_agents_or_groups(stats, groups, expected):
    terminals = TerminalSteps([], None, None, np.arange(len(groups)), groups, None)
    assert match_successes(stats, "Walker", terminals) == expected


def create_build_options(directory, *player_args, engine=None, **game):
    arguments = ["--game", json.dumps(game), *map(str, player_args)]
    build = {"env_path": str(write_player_script(directory)), "env_args": arguments}
    sections = {"engine_settings": engine or {}, "environment_parameters": {"level": 3}}
    return parse_options({"env_settings": build, **sections})


def test_unity_gets_the_seed_engine_settings_and_parameters_of_the_run(tmp_path):
    engine = {"width": 320, "height": 200, "quality_level": 2, "time_scale": 7}
    engine |= {"target_frame_rate": 30, "capture_frame_rate": 50}
    options = create_build_options(tmp_path, "--reply-log", tmp_path / "log", engine=engine)
    with environments.open_unity_game(tmp_path, options, 11, Mock()) as game:
        game.reset()
    lines = (tmp_path / "log").read_text().splitlines()[1:]
    handshake, reset, last = (UnityMessageProto.FromString(bytes.fromhex(x)) for x in lines)
    assert handshake.unity_input.rl_initialization_input.seed == 11 and last.header.status == 400

    configuration, parameters = EngineConfigurationChannel(), EnvironmentParametersChannel()
    configuration.set_configuration(EngineConfig(**engine))
    parameters.set_float_parameter("level", 3)
    for channel in (configuration, parameters):
        expected = SideChannelManager([channel]).generate_side_channel_messages()
        assert expected and expected in reset.unity_input.rl_input.side_channel


def create_constant_policy(action):
    def act(steps):
        return ActionTuple(discrete=np.full((len(steps), 1), action))

    return SimpleNamespace(act=act, forget=lambda agent: None)


@pytest.mark.parametrize("action, reward", [(0, 0), (1, 1)])
def test_success_statistic_of_unity_overrides_the_reward(tmp_path, monkeypatch, action, reward):
    """The player reports a success when an episode times out, which gives no reward."""
    options = create_build_options(tmp_path, "--success-tag", "Game/Success", periods=[1, 2])
    (tmp_path / "Walker.onnx").touch()
    policy = create_constant_policy(action)
    monkeypatch.setattr(evaluation, "ExportedPolicy", MagicMock(return_value=policy))
    (sampler,) = evaluation.evaluate(tmp_path, options, 0, 6, 99, False).values()
    assert [(e.total_reward, e.won) for e in sampler.episodes] == [(reward, not reward)] * 6


def test_build_that_crashes_gives_one_error(tmp_path):
    options = create_build_options(tmp_path, crash=[1, str(tmp_path / "crashed")])
    with environments.open_unity_game(tmp_path, options, 0, Mock()) as game:
        game.reset()
        with pytest.raises(UserError, match=r"Unity stopped.*return code 3"):
            game.step()


def record(env, episode_count=8):
    recorder, policy = recording.Recorder(), create_constant_policy(1)
    recorder.enable_rendering(env)
    samplers = sample_episodes(
        MLAgentsEnv(env), lambda _: policy, episode_count, 999, {}, [recorder]
    )
    (sampler,) = samplers.values()
    return recorder, sampler


def test_build_is_recorded_through_the_camera_of_one_agent(tmp_path):
    game = {"sensors": ["grid", "vector", "camera"], "behaviors": ["A?team=0", "B?team=1", "C"]}
    game |= {"new_ids": True, "periods": [2, 1], "lone_endings": True, "groups": True}
    policies = dict.fromkeys(game["behaviors"][:2], create_constant_policy(1))  # C has no model.
    recorder, options = recording.Recorder(), create_build_options(tmp_path, **game)
    with environments.open_unity_game(tmp_path, options, 0, Mock()) as env:
        assert sample_episodes(env, policies.get, 40, 99, {}, [recorder]).keys() == policies.keys()
    assert len(recorder.episodes) == 4
    for episode in recorder.episodes:
        assert episode.rewards == [0, 0, 1] and episode.to_segment(1).discrete.tolist() == [[1]] * 3
        red_columns = {t: (x[0] == (255, 0, 0)).all(1).sum() for t, x in episode.images.items()}
        assert red_columns == {0: 1, 1: 7, 2: 13, 3: 20}


def test_camera_image_is_the_newest_frame_of_the_largest_image():
    shapes = {"small": (3, 4, 4), "grid": (5, 9, 9), "StackingSensor_size3_Camera": (3, 4, 6)}
    specs = [sensor_spec(name, shape) for name, shape in shapes.items()]
    obs = [np.zeros(shape) for shape in shapes.values()]
    obs[2][2] = 0.2
    assert np.array_equal(extract_camera_image(specs, obs), np.full((4, 6, 3), 51))
    specs = behavior_spec(["vector", "buffer", "grid"]).observation_specs
    assert extract_camera_image(specs, [np.zeros(spec.shape) for spec in specs]) is None


def test_gymnasium_environment_is_recorded_as_it_is_scored():
    recorder, sample = record(catalog.make("gym:CartPole-v1", 2, 0), episode_count=2)
    (episode,) = recorder.episodes
    assert sum(episode.rewards) == sample.episodes[0].total_reward == len(episode.images)
    assert episode.images[0].shape == (267, 400, 3)
    assert not np.array_equal(episode.images[0], episode.images[len(episode.rewards) - 1])


def test_long_episode_is_subsampled_and_truncated(monkeypatch):
    monkeypatch.setattr(recording, "MAX_IMAGES", 4)
    monkeypatch.setattr(recording, "MAX_EPISODE_STEPS", 13)
    (episode,) = record(catalog.make("builtin:lock", 2, 0, ["horizon=20"]))[0].episodes
    assert (len(episode.rewards), list(episode.images)) == (13, [0, 4, 8, 12])


def test_render_error_does_not_affect_scores():
    env = catalog.make("builtin:lock", 2, 0, ["horizon=3"])
    env.render = Mock(side_effect=[np.zeros((4, 4, 3), np.uint8), EnvError("no screen")])
    recorder, sample = record(env)
    assert (recorder.episodes, recorder.failure_reason) == ([], "no screen")
    assert [episode.step_count for episode in sample.episodes] == [3] * 8


def test_images_of_any_shape_share_one_frame_size_and_keep_their_colors():
    colors = [(255, 0, 0), (0, 255, 0), (0, 0, 255)]
    sizes = [(10, 20, 1), (30, 10, 1), (10, 10, 1)]
    images = {t: np.tile(np.uint8(colors[t]), sizes[t]) for t in range(3)}
    data = gif.make_gif([gif.EpisodeClip(images, np.array([]), np.ones(2), None)], "")
    frames = [
        np.array(f.convert("RGB")) for f in ImageSequence.Iterator(Image.open(io.BytesIO(data)))
    ]
    assert frames[0].shape == (gif.MAX_HEIGHT + gif.LINE_HEIGHT, gif.WIDTH, 3)
    assert [tuple(frame[240, 200]) for frame in frames] == colors


def test_gif_drops_frames_to_stay_below_max_bytes(monkeypatch):
    monkeypatch.setattr(gif, "MAX_BYTES", 60_000)
    rng = np.random.default_rng(0)
    noise = {t: rng.integers(256, size=(20, 100, 3), dtype=np.uint8) for t in range(20)}
    data = gif.make_gif(
        [gif.EpisodeClip(noise, rng.random((20, 2)), np.ones(20), np.ones(20))], "x"
    )
    assert len(data) < 60_000 and 1 < Image.open(io.BytesIO(data)).n_frames < 21


def test_visit_map_shows_counts_and_resets():
    visits = visit_map.VisitMap()
    visits.add(np.array([[0.125, 0.125]] * 100 + [[0.375, 0.125]] * 10 + [[0.125, 0.375]]))
    cells = np.array(visits.pop_image())[40::80, 40::80].astype(int) - SHADE_COUNT
    assert cells[:2, :2].tolist() == [[15, 8], [0, -1]] and (cells[2:] == -1).all()
    assert not visits.counts.any()


@pytest.mark.parametrize(("name", "mapped"), [("builtin:lock", True), ("gym:CartPole-v1", False)])
def test_only_environments_with_positions_send_them(name, mapped):
    channel = StatsSideChannel()
    env = visit_map.MappedEnv(catalog.make(name, 2, 0), channel)
    env.reset()
    for _ in range(60):
        env.step()
    counts = {tag: len(values) for tag, values in channel.get_and_reset_stats().items()}
    assert counts.pop(visit_map.BACKGROUND_KEY, 0) == mapped
    assert (2 <= counts.pop(visit_map.POSITIONS_KEY, 0) < 20) == mapped
    assert not counts
