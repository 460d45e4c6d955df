import io
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st
from mlagents.trainers.stats import StatsPropertyType, TensorboardWriter
from studies import RETURN, write_events, write_summary
from tensorboard.summary.writer.record_writer import RecordWriter

from mlagents_rcgvf.cli.options import parse_options
from mlagents_rcgvf.metrics.events import read_log
from mlagents_rcgvf.metrics.records import read_records
from mlagents_rcgvf.metrics.summaries import TrainerInfo
from mlagents_rcgvf.metrics.tags import WIN_RATE


def test_resumed_run_excludes_pause_and_repeated_steps(tmp_path):
    write_events(tmp_path, [(100, 60, 1), (200, 120, 2), (300, 180, 3), (400, 240, 4)], start=9)
    write_events(tmp_path, [], start=5000)
    write_events(tmp_path, [(300, 20, 30), (400, 140, 40)], start=100_000)
    log = read_log(tmp_path)
    curve = log.get_curves()[RETURN]
    assert curve.steps.tolist() == [100, 200, 300, 400]
    assert curve.values.tolist() == [1, 2, 30, 40]
    assert curve.minutes.tolist() == [1, 2, 3, 5]
    assert not log.corrupt_files


def test_nan_values_are_skipped(tmp_path):
    write_events(tmp_path, [(1, 1, 1.0), (2, 2, math.nan), (3, 3, 3.0)])
    assert read_log(tmp_path).get_curves()[RETURN].values.tolist() == [1, 3]


@pytest.mark.parametrize(
    ("corrupt", "steps"),
    [
        (lambda data: data[:-9], [1, 2]),
        (lambda data: data[:-9] + bytes([data[-9] ^ 1]) + data[-8:], [1, 2]),
        (lambda data: data + bytes(64), [1, 2, 3]),
        (lambda data: b"x" + data, []),
        (lambda data: b"", []),
    ],
    ids=["truncated", "flipped bit", "zeros after a power failure", "not an event file", "empty"],
)
def test_corrupt_file_keeps_only_complete_summaries(tmp_path, corrupt, steps):
    path = write_events(tmp_path, [(step, step, 1.0) for step in (1, 2, 3, 4)])
    path.write_bytes(corrupt(path.read_bytes()))
    log = read_log(tmp_path)
    assert (log.corrupt_files, list(log.scalars)) == ([path], steps)


@given(st.lists(st.binary(max_size=300), min_size=1, max_size=5), st.data())
def test_records_are_read_up_to_a_flipped_bit_or_truncation(contents, data):
    file, ends = io.BytesIO(), []
    for content in contents:
        RecordWriter(file).write(content)
        ends.append(file.tell())
    written = bytearray(file.getvalue())
    assert read_records(bytes(written)) == (contents, True)
    offset = data.draw(st.integers(0, len(written) - 1))
    before = contents[: sum(end <= offset for end in ends)]
    assert read_records(bytes(written[:offset])) == (before, offset in ends)
    written[offset] ^= 1 << data.draw(st.integers(0, 7))
    assert read_records(bytes(written)) == (before, False)


@pytest.mark.parametrize("trainer_type", ["ppo", "sac", "fast_ppo"])
def test_trainer_info_survives_the_event_file(tmp_path, trainer_type):
    signals = {"curiosity": {"strength": 0.02}, "extrinsic": {"strength": 0.5}}
    config = {"default_settings": {"trainer_type": trainer_type, "reward_signals": signals}}
    settings = parse_options(config).default_settings.as_dict()
    writer = TensorboardWriter(str(tmp_path))
    writer.add_property("Game", StatsPropertyType.HYPERPARAMETERS, settings)
    write_summary([writer], 100, [1, 3], [10, 10], [0, 1])
    log = read_log(tmp_path / "Game")
    assert log.trainer == TrainerInfo.from_settings(settings)
    assert log.trainer.extrinsic_strength == 0.5
    keys = f"{RETURN}_min", f"{RETURN}_max", "Environment/Episode Length_hist", WIN_RATE
    assert [log.scalars[100][key] for key in keys] == [1, 3, 2, 0.5]


def test_behavior_prefers_its_own_success_statistic(tmp_path):
    scalars = {"Explorer/Success": 1, "Hunter/Success": 0.75, "Prey/Success": 0.25}
    for behavior, expected in {"Prey": 0.25, "Hunter": 0.75, "Other": 0.75}.items():
        write_events(tmp_path / behavior, [(1, 1, scalars)])
        assert read_log(tmp_path / behavior).scalars[1][WIN_RATE] == expected
