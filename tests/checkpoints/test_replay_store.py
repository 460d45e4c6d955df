from dataclasses import asdict

import numpy as np
from replay_data import add_episode

from mlagents_rcgvf.checkpoints.replay_store import ReplayStore
from mlagents_rcgvf.rollouts.replay_buffer import ReplayBuffer


def load_buffer(directory, conditions="a", max_steps=np.inf):
    buffer, store = ReplayBuffer(max_steps, np.inf), ReplayStore(directory)
    for segment in store.load(conditions):
        buffer.add(segment)
    return buffer, store


def fill_and_save(buffer, store, save_count, conditions="a"):
    for _ in range(save_count):
        add_episode(buffer, [0] * 40, interrupted=True)
        add_episode(buffer, [0] * 10)
        store.save(buffer, conditions)


def list_files(directory):
    return {path: path.stat().st_ino for path in directory.glob("replay/*")}


def test_a_loaded_buffer_equals_the_saved_one(tmp_path):
    saved, store = load_buffer(tmp_path)
    add_episode(saved, [0] * 70 + [1])
    fill_and_save(saved, store, 3)
    loaded, _ = load_buffer(tmp_path)
    assert loaded.index.tolist() == saved.index.tolist()
    for id, segment in saved.segments.items():
        expected, actual = (asdict(x) | {"episode": 0} for x in (segment, loaded.segments[id]))
        np.testing.assert_equal(actual, expected)
        assert actual["obs"][1].dtype == np.uint8


def test_a_save_writes_only_new_segments_even_after_a_load(tmp_path):
    fill_and_save(*load_buffer(tmp_path), 2)
    before = list_files(tmp_path)
    fill_and_save(*load_buffer(tmp_path), 1)
    assert before.items() < list_files(tmp_path).items() and len(list_files(tmp_path)) == 3
    assert load_buffer(tmp_path)[0].step_count == 150


def test_disk_use_is_bounded_and_keeps_a_rare_win(tmp_path):
    buffer, store = load_buffer(tmp_path, max_steps=300)
    (win_id,) = add_episode(buffer, [0, 1])
    fill_and_save(buffer, store, 40)
    on_disk, _ = load_buffer(tmp_path)
    assert win_id in on_disk.segments and buffer.segments.keys() <= on_disk.segments.keys()
    assert on_disk.step_count < 2 * 300


def test_files_of_other_conditions_are_ignored_and_then_deleted(tmp_path):
    fill_and_save(*load_buffer(tmp_path), 3)
    buffer, store = load_buffer(tmp_path, "b")
    assert not buffer.segments
    fill_and_save(buffer, store, 1, "b")
    assert len(list_files(tmp_path)) == 1 and load_buffer(tmp_path, "b")[0].step_count == 50


def test_a_damaged_file_loses_only_its_own_steps(tmp_path, caplog):
    fill_and_save(*load_buffer(tmp_path), 3)
    damaged = sorted(list_files(tmp_path))[1]
    damaged.write_bytes(damaged.read_bytes()[:500])
    assert load_buffer(tmp_path)[0].step_count == 100 and f"{damaged} is damaged" in caplog.text
