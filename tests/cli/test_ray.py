"""Ray probes outside addresses by default, so it runs in a namespace with only loopback."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil
import pytest
from studies import RCGVF, read_report_csv, write_config
from training import wait_until

from mlagents_rcgvf.checkpoints.run_paths import RunPaths
from mlagents_rcgvf.cli.compare.cluster import pack_directory, unpack_directory
from mlagents_rcgvf.cli.compare.local import kill_processes
from mlagents_rcgvf.cli.compare.progress import (
    FINISHED,
)

ISOLATED = [
    "unshare",
    "--map-root-user",
    "--net",
    "sh",
    "-c",
    'ip link set lo up && exec "$@"',
    "-",
]
HEAD = "127.0.0.1:6379"


def test_unpacked_directory_replaces_the_original(tmp_path):
    for file in ("remote/Game/new.pt", "local/Game/pruned.pt"):
        (tmp_path / file).parent.mkdir(parents=True)
        (tmp_path / file).write_text(file)
    unpack_directory(pack_directory(tmp_path / "remote"), tmp_path / "local")
    assert [p.read_text() for p in (tmp_path / "local").rglob("*.pt")] == ["remote/Game/new.pt"]
    assert {path.name for path in tmp_path.iterdir()} == {"local", "remote"}


@pytest.mark.slow
def test_run_resumes_after_one_of_two_nodes_is_killed(tmp_path):
    pytest.importorskip("ray")
    if not shutil.which("unshare") or subprocess.run([*ISOLATED, "true"]).returncode:
        pytest.skip("cannot make a network namespace here; that takes unshare and ip")
    subprocess.run([*ISOLATED, sys.executable, __file__, tmp_path], check=True)

    out = tmp_path / "out"
    assert [(row["status"], row["steps"]) for row in read_report_csv(out)] == [
        (FINISHED, "20000")
    ] * 2
    runs = [RunPaths(out / "a" / f"seed-{seed}") for seed in (0, 1)]
    assert all((run.root / "Lock.onnx").exists() for run in runs)
    logs = [run.console_log.read_text() for run in runs]
    assert sorted("Resuming training from step" in log for log in logs) == [False, True]
    assert not any(str(out) in log for log in logs)  # The nodes used their own directories.


def start_node(temporary, *arguments):
    common = ["--node-ip-address=127.0.0.1", "--num-cpus=1", "--object-store-memory=100000000"]
    command = [Path(RCGVF).with_name("ray"), "start", "--block", "--disable-usage-stats"]
    node = psutil.Popen(
        [*command, *common, *arguments],
        stdout=subprocess.PIPE,
        env=os.environ | {"TMPDIR": temporary},
    )
    assert any(b"Ray runtime started" in line for line in node.stdout)
    return node


def compare_on_a_cluster(directory, temporary):
    assert [name for _, name in socket.if_nameindex()] == ["lo"]
    start_node(temporary, "--head", "--port=6379", "--include-dashboard=false")
    killed_node = start_node(temporary, f"--address={HEAD}")
    config = write_config(directory / "a.yaml", max_steps=20_000, checkpoint_interval=2000)
    arguments = ["compare", config, "--seeds", "2", "--out", directory / "out", "--ray", HEAD]
    study = subprocess.Popen([RCGVF, *arguments])
    runs = [RunPaths(directory / "out" / "a" / f"seed-{seed}") for seed in (0, 1)]
    wait_until(lambda: study.poll() is not None or all(run.find_checkpoints() for run in runs), 300)
    kill_processes([killed_node, *killed_node.children(recursive=True)])
    assert study.wait(600) == 0


if __name__ == "__main__":
    os.environ |= {"RAY_USAGE_STATS_ENABLED": "0", "PYTHONUNBUFFERED": "1"}
    with tempfile.TemporaryDirectory() as short_path:  # Socket paths have a length limit.
        try:
            compare_on_a_cluster(Path(sys.argv[1]), short_path)
        finally:
            kill_processes(psutil.Process().children(recursive=True))
