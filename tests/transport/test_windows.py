"""Imitates the behavior of Windows where it differs from POSIX."""

import os
import signal
from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from mlagents_rcgvf import files
from mlagents_rcgvf.errors import UserError
from mlagents_rcgvf.transport import worker


def write_while_open_elsewhere(monkeypatch, path, failure_count):
    """Windows refuses to replace a file while another process has it open."""
    failures, replace = iter(range(failure_count)), os.replace

    def replace_on_windows(source, target):
        if next(failures, None) is not None:
            raise PermissionError(13, "Access is denied")
        replace(source, target)

    path.write_text("old")
    monkeypatch.setattr(os, "replace", replace_on_windows)
    monkeypatch.setattr(files, "RETRY_INTERVAL_SECONDS", 0)
    files.write_atomically(path, lambda temporary: temporary.write_text("new"))


def test_write_waits_for_a_reader_to_close_the_file(tmp_path, monkeypatch):
    write_while_open_elsewhere(monkeypatch, tmp_path / "progress.json", failure_count=5)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["new"]


def test_write_fails_with_one_error_if_the_file_stays_open(tmp_path, monkeypatch):
    with pytest.raises(UserError, match=r"progress\.json: Access is denied"):
        write_while_open_elsewhere(monkeypatch, tmp_path / "progress.json", failure_count=10**9)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_orphaned_worker_is_interrupted_and_not_terminated(monkeypatch):
    """On Windows, os.kill terminates a process at once, so no environment would be closed."""
    fake_os, handler = Mock(getppid=os.getppid), Mock()
    monkeypatch.setattr(worker, "sys", SimpleNamespace(platform="win32"))
    monkeypatch.setattr(worker, "os", fake_os)
    monkeypatch.setattr(worker, "CLOSE_TIMEOUT_SECONDS", 0)
    monkeypatch.setattr("multiprocessing.parent_process", lambda: Mock(is_alive=lambda: False))
    previous_handler = signal.signal(signal.SIGINT, handler)
    try:
        worker._exit_after_trainer()
    finally:
        signal.signal(signal.SIGINT, previous_handler)
    assert handler.call_count == 1 and not fake_os.kill.called
