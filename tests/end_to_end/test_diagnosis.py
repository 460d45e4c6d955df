"""Real trainings on games with faults: the output of the console and of `rcgvf doctor`."""

import io
import re

import pytest
from mlagents.plugins.trainer_type import register_trainer_plugins
from mlagents.trainers.model_saver.torch_model_saver import TorchModelSaver
from mlagents.trainers.settings import TrainerSettings
from PIL import Image
from studies import call_main, load_events
from training import Run, are_tensors_equal, create_behavior_config, create_player_arguments, train

from mlagents_rcgvf.diagnosis import coverage_tracker
from mlagents_rcgvf.plugin.callbacks import diagnosis

MESSAGES = {
    "no reward": "No reward has been found",
    "seldom": "found too seldom",
    "stalled": "Exploration has stalled",
    "collapsed": "entropy has collapsed",
    "pit": "Make losing cost more",
    "exit": "do not end the episode at this one",
    "clock": "keeps growing and is never reset: index 3 of sensor 'body'.",
    "value": "An observation never changes: index 2 of sensor 'body'.",
    "sensor": "tells the agent nothing: sensor 'rays'.",
    "lost": "A skill was learned and lost",
}
SMALL = {"recurrent": False, "num_features": 8, "feature_units": 16, "head_units": 0}


def get_room_arguments(fault):
    return "--env", "gym:troubled_game:Room-v0", "--num-areas", 32, "--env-args", f"fault={fault}"


def create_settings(steps=22_000, trainer="fast_ppo", signal=SMALL, **hyperparameters):
    return create_behavior_config(
        trainer,
        {"extrinsic": {"gamma": 0.95}} | ({"rc_gvf": signal} if signal else {}),
        max_steps=steps,
        summary_freq=1500,
        time_horizon=64,
        hyperparameters={"batch_size": 256, "buffer_size": 512, "learning_rate": 0.01}
        | {"learning_rate_schedule": "constant", **hyperparameters},
        network_settings={"num_layers": 1},
    )


def count_messages(text):
    """Return the count of each message that occurs in `text`."""
    text = " ".join(text.split())
    return {name: text.count(message) for name, message in MESSAGES.items() if message in text}


@pytest.mark.parametrize(
    "fault, settings, expected",
    [
        ("none", create_settings(), []),
        ("wall", create_settings(), ["no reward", "stalled", "clock", "value", "sensor"]),
        ("pit", create_settings(signal=None, beta=0), ["pit", "collapsed"]),
        (
            "exit",
            create_settings(signal=SMALL | {"strength": 0}, beta=0),
            ["exit", "collapsed", "stalled"],
        ),
        ("closing", create_settings(24_000, signal=None), ["lost"]),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_console_and_doctor_name_a_games_faults(tmp_path, capsys, fault, settings, expected):
    run = train(tmp_path, settings, *get_room_arguments(fault))
    assert call_main("doctor", run.directory) == 0
    verdict = capsys.readouterr().out
    assert count_messages(run.output) == count_messages(verdict) == dict.fromkeys(expected, 1), (
        verdict
    )
    assert verdict.split()[1] == ("Stuck." if expected else "Solved.")
    if fault == "none":
        assert run.read_curves()["Environment/Cumulative Reward"][-1] > 0.95


@pytest.mark.slow
def test_doctor_reads_a_unity_run_that_used_nothing_of_ours(tmp_path, capsys):
    game = create_player_arguments(tmp_path, agents=32, length=100)
    run = train(tmp_path, create_settings(trainer="ppo", signal=None), *game)
    assert not count_messages(run.output) and not list(run.directory.rglob("diagnosis.*"))
    call_main("doctor", run.directory)
    verdict = capsys.readouterr().out
    assert count_messages(verdict)["no reward"] == 1 and "Add rc_gvf" in " ".join(verdict.split())


def shorten_fitting():
    coverage_tracker.FIT_STEP_COUNT = 100


def disable_tracking():
    diagnosis.DiagnosisCallback.on_policy_added = lambda _: None


@pytest.mark.parametrize("trainer", ["fast_ppo", pytest.param("ppo", marks=pytest.mark.slow)])
def test_diagnosis_changes_no_weight(tmp_path, trainer):
    settings = create_settings(2000, trainer) | {"summary_freq": 500, "time_horizon": 8}
    tracked = train(tmp_path, settings, *get_room_arguments("none"), prepare=shorten_fitting)
    untracked = train(
        tmp_path, settings, *get_room_arguments("none"), name="untracked", prepare=disable_tracking
    )
    assert "RC-GVF/Coverage" in tracked.read_curves().keys() - untracked.read_curves().keys()
    assert are_tensors_equal(tracked.load_checkpoint(), untracked.load_checkpoint())


def test_coverage_resumes_and_a_corrupt_state_does_not_stop_training(tmp_path):
    def train_and_read_coverage(steps, fault, *options):
        settings = create_settings(steps) | {"summary_freq": 500, "time_horizon": 8}
        run = train(
            tmp_path, settings, *options, *get_room_arguments(fault), prepare=shorten_fitting
        )
        return run, run.read_curves()["RC-GVF/Coverage"]

    run, first = train_and_read_coverage(3000, "none")
    _, both = train_and_read_coverage(4000, "pit", "--resume")  # Half of the room is now closed.
    assert len(both) > len(first) and both == sorted(both)
    assert run.read_curves()["RC-GVF/Recent Coverage"][-1] < 0.75 * both[-1]

    (run.directory / "Gym/diagnosis.npz").write_bytes(b"PK\x03\x04 truncated")
    run, _ = train_and_read_coverage(5000, "pit", "--resume")
    assert "Coverage and the map start again" in run.output and run.get_step() >= 5000


def test_stock_run_deletes_the_replaced_diagnosis_state(tmp_path):
    state_path = tmp_path / "Walker/diagnosis.npz"
    state_path.parent.mkdir()
    state_path.touch()
    register_trainer_plugins()
    saver = TorchModelSaver(TrainerSettings(), str(state_path.parent))
    saver.export = lambda *_: None
    saver.save_checkpoint("Walker", 1)
    assert sorted(path.name for path in state_path.parent.iterdir()) == [
        "Walker-1.pt",
        "checkpoint.pt",
    ]


def test_a_unity_build_gets_its_sensors_listed_and_a_map(tmp_path):
    signal = {"sensors": ["camera", "buffer", "rays"], "image_size": 10}
    signal["map_axes"] = ["vector:0", "vector:2"]
    settings = create_behavior_config("fast_ppo", {"rc_gvf": signal}, max_steps=500)
    game = create_player_arguments(tmp_path, sensors=["camera", "buffer", "rays", "vector"])
    run = train(tmp_path, settings, *game, prepare=shorten_fitting)
    assert re.search(r"Walker: rc_gvf reads (.*)", run.output)[1].split("; ") == [
        "'camera' as a 3-channel image of 20x20, shrunk to 10x10",
        "'buffer' as an unordered list of up to 4 entities, each of size 3",
        "'rays' as a vector of size 12",
        "'vector' not at all, as 'sensors' leaves it out.",
    ]
    image = load_events(run.directory / "Walker").Images("RC-GVF/Map")[0].encoded_image_string
    assert Image.open(io.BytesIO(image)).getextrema()[1] == 31  # The hottest shade.


def test_missing_axis_is_rejected_before_any_write(tmp_path):
    run = Run(
        tmp_path,
        create_settings(signal={"map_axes": ["body:0", "body:4"]}),
        *get_room_arguments("none"),
    )
    run.assert_refused("map_axes names 'body:4', but that sensor's indexes go from 0 to 3")
    assert not run.read_files(".pt", ".yaml")
