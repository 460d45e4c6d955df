import numpy as np
import pytest
from mlagents.plugins.trainer_type import register_trainer_plugins
from mlagents.trainers import demo_loader
from mlagents.trainers.torch_entities.components.bc import module as behavioral_cloning
from recordings import write_recording
from scripted_game import behavior_spec
from training import LOCK, Run, create_behavior_config

from mlagents_rcgvf.errors import UserError
from mlagents_rcgvf.rollouts.demonstrations import Demonstration, load_demonstrations
from rcgvf_envs import catalog
from rcgvf_envs.arena.motion import FORWARD, LEFT, RIGHT

SPEC = behavior_spec(["vector"], continuous=1, branches=(3, 2))


def create_episode(length, spec=SPEC, seed=0, **fields):
    rng, actions = np.random.default_rng(seed), spec.action_spec
    shapes = [(length + 1, *sensor.shape) for sensor in spec.observation_specs]
    defaults = {
        "obs": [rng.integers(256, size=shape).astype(np.float32) / 255 for shape in shapes],
        "continuous": rng.uniform(-1, 1, (length, actions.continuous_size)).astype(np.float32),
        "discrete": rng.integers(actions.discrete_branches, size=(length, actions.discrete_size)),
        "reward": rng.random(length, np.float32),
        "action_mask": rng.random((length, sum(actions.discrete_branches))) < 0.3,
        "done_reached": True,
    }
    return Demonstration(**defaults | fields)


def load_reference(shared, name):
    path = str(shared / "unity" / name)
    return load_demonstrations(path, demo_loader.load_demonstration(path)[0])


@pytest.mark.parametrize("closed", [True, False])
@pytest.mark.parametrize(
    "spec",
    [SPEC, behavior_spec(["camera", "buffer"]), behavior_spec(["rays"], 2, branches=())],
    ids=["hybrid", "discrete", "continuous"],
)
def test_written_episodes_round_trip(tmp_path, spec, closed):
    episodes = [
        create_episode(4, spec, 0),
        create_episode(1, spec, 1, interrupted=True),
        create_episode(3, spec, 2, done_reached=False),
    ]
    loaded = load_demonstrations(write_recording(tmp_path / "a.demo", spec, episodes, closed), spec)
    assert len({segment.episode for segment in loaded}) == 3
    for actual, expected in zip(loaded, episodes, strict=True):
        np.testing.assert_equal(vars(actual) | {"episode": 0}, vars(expected) | {"episode": 0})


def test_the_writer_stores_an_action_with_the_observation_that_it_led_to(tmp_path):
    episode = create_episode(2, discrete=np.array([[1, 0], [2, 1]]), reward=np.array([0.5, 2]))
    path = write_recording(tmp_path / "a.demo", SPEC, [episode])
    _, records, _ = demo_loader.load_demonstration(str(path))
    assert [r.action_info.discrete_actions for r in records] == [[0, 0], [1, 0], [2, 1]]
    assert [(r.agent_info.reward, r.agent_info.done) for r in records] == [(0, 0), (0.5, 0), (2, 1)]


def test_an_action_in_pyramids_explains_the_next_velocity(shared):
    episodes = load_reference(shared, "ExpertPyramid.demo")
    assert [episode.terminal for episode in episodes] == [True] * 9 + [False]
    assert [episode.reward[-1] for episode in episodes[:9]] == [2] * 9
    # Without input, the forward velocity decays by a factor of 0.96 in each of a step's 5 ticks.
    velocities = [episode.obs[3][:, 3] for episode in episodes]
    is_accelerating = np.concatenate([v[1:] - 0.96**5 * v[:-1] > 5 for v in velocities])
    is_forward = np.concatenate([episode.discrete[:, 0] == FORWARD for episode in episodes])
    assert is_forward[is_accelerating].mean() > 0.98
    assert np.roll(is_forward, 1)[is_accelerating].mean() < 0.85


def test_an_action_in_hallway_explains_the_next_rays(shared):
    episodes = load_reference(shared, "ExpertHallway.demo")
    assert sum(episode.terminal and episode.reward[-1] > 0.9 for episode in episodes) == 88
    assert all(episode.action_mask.shape == (len(episode), 5) for episode in episodes)
    assert not any(episode.action_mask.any() for episode in episodes)
    # The distances of the newest frame, left to right. A right turn moves their profile left.
    distances = [episode.obs[0][:, 76::7][:, [4, 2, 0, 1, 3]] for episode in episodes]
    before = np.concatenate([distance[:-1] for distance in distances])
    after = np.concatenate([distance[1:] for distance in distances])
    slope = (before + after)[:, 2:] - (before + after)[:, :-2]
    flow = ((after - before)[:, 1:-1] * slope).sum(1)
    actions = np.concatenate([episode.discrete[:, 0] for episode in episodes])
    turns = 1 * (actions == RIGHT) - (actions == LEFT)
    aligned, delayed = ((np.sign(flow) == t)[t != 0].mean() for t in (turns, np.roll(turns, 1)))
    assert aligned > 0.85 and delayed < 0.7


def test_recordings_without_steps_are_skipped_and_named(tmp_path, caplog):
    write_recording(tmp_path / "closed.demo", SPEC, [])
    write_recording(tmp_path / "unclosed.demo", SPEC, [], closed=False)
    (tmp_path / "unflushed.demo").touch()
    names = ["closed.demo", "unclosed.demo", "unflushed.demo"]
    with pytest.raises(UserError, match=f"There are no steps in .*{'.*'.join(names)}. Record"):
        load_demonstrations(tmp_path, SPEC)
    write_recording(tmp_path / "b.demo", SPEC, [create_episode(2)])
    write_recording(tmp_path / "a.demo", SPEC, [create_episode(5)])
    assert list(map(len, load_demonstrations(tmp_path, SPEC))) == [5, 2]
    assert caplog.messages == [f"Skipping {tmp_path / name}, which has no steps." for name in names]


@pytest.mark.parametrize(
    "spec, message",
    [
        (behavior_spec(["rays"], 1, (3, 2)), r"sensors of shapes \[\(12,\)\], but .* \[\(3,\)\]"),
        (behavior_spec(["vector", "goal"], 1, (3, 2)), r"sensors of shapes \[\(3,\), \(2,\)\]"),
        (behavior_spec(["vector"], 1, (4, 2)), r".* branches \[4, 2\], but .* branches \[3, 2\]"),
        (behavior_spec(["vector"], 2, (3, 2)), "2 continuous .* the behavior has 1 continuous"),
    ],
)
def test_a_mismatch_in_any_file_is_named(tmp_path, spec, message):
    for name, file_spec in [("a.demo", SPEC), ("b.demo", spec), ("c.demo", SPEC)]:
        write_recording(tmp_path / name, file_spec, [create_episode(3, file_spec)])
    with pytest.raises(UserError, match=f"b.demo has {message}"):
        load_demonstrations(tmp_path, SPEC)


@pytest.mark.parametrize(
    "fields, message",
    [
        ({"reward": np.array([np.nan])}, "NaN"),
        ({"obs": [np.full((2, 3), np.inf)]}, "Infinite"),
        ({"continuous": np.array([[np.nan]])}, "a continuous action is NaN"),
        ({"discrete": np.array([[0, 2]])}, "outside the branch sizes"),
        ({"discrete": np.array([[0]])}, "an action has 2 values instead of 3"),
    ],
)
def test_an_invalid_value_is_named(tmp_path, fields, message):
    path = write_recording(tmp_path / "a.demo", SPEC, [create_episode(1, **fields)])
    with pytest.raises(UserError, match=f"a.demo is damaged: .*{message}"):
        load_demonstrations(path, SPEC)


@pytest.mark.filterwarnings("ignore:Unexpected end-group tag")
def test_a_truncated_or_corrupted_file_gives_valid_steps_or_one_line(tmp_path):
    spec = behavior_spec(["vector", "goal"])
    path = write_recording(tmp_path / "a.demo", spec, [create_episode(2, spec)])
    data, error_count = path.read_bytes(), 0
    for index in range(len(data)):
        for damaged in (data[:index], data[:index] + b"\xff" + data[index + 1 :]):
            path.write_bytes(damaged)
            try:
                assert 1 <= sum(map(len, load_demonstrations(path, spec))) <= 2
            except UserError as error:
                assert str(path) in str(error) and "\n" not in str(error)
                error_count += 1
    assert error_count > len(data)


@pytest.mark.parametrize(
    "name, content, message",
    [
        ("missing.demo", None, "missing.demo does not exist"),
        ("a.txt", b"", "a.txt: The path provided is not a '.demo' file"),
        ("", None, "There are no '.demo' files"),
        ("a.demo", b"version https://git-lfs.github.com/spec/v1\n", "a.demo .* 'git lfs pull'"),
    ],
)
def test_a_path_without_a_recording_is_named(tmp_path, name, content, message):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(UserError, match=message):
        load_demonstrations(tmp_path / name, SPEC)


def test_stock_trainers_get_the_buffer_that_mlagents_builds(tmp_path):
    register_trainer_plugins()
    for seed, name in enumerate("cab"):
        episodes = [create_episode(5, seed=seed), create_episode(2, done_reached=False)]
        write_recording(tmp_path / f"{name}.demo", SPEC, episodes)
    _, expected = demo_loader.demo_to_buffer(str(tmp_path), 4, SPEC)
    _, actual = behavioral_cloning.demo_to_buffer(str(tmp_path), 4, SPEC)
    assert actual.keys() == expected.keys() and actual.num_experiences > 20
    for key in expected:
        np.testing.assert_array_equal(actual[key], expected[key])


def test_cloning_and_gail_skip_an_empty_recording_and_report_a_damaged_one(tmp_path):
    spec = catalog.make("builtin:lock", 1, 0, ["horizon=4", "actions=2"]).spec
    (directory := tmp_path / "demos").mkdir()
    write_recording(directory / "valid.demo", spec, [create_episode(40, spec)])
    write_recording(directory / "empty.demo", spec, [])
    demos = {"demo_path": str(directory)}
    config = create_behavior_config(signals={"gail": demos}, behavioral_cloning=demos)
    run = Run(tmp_path, config, *LOCK).finish()
    assert run.output.count("empty.demo, which has no steps") == 2
    assert {"Losses/Pretraining Loss", "Losses/GAIL Loss"} <= run.read_curves().keys()
    (directory / "empty.demo").write_bytes(b"not a recording")
    Run(tmp_path, config, *LOCK, name="damaged").assert_refused("empty.demo is damaged")
