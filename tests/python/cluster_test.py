"""`--scheduler`, on a Dask scheduler and two workers on loopback."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from scaling import FAULTS, kernel, kinds, report, start, wait_until

SEARCH = ("fuzz", "t.toml", "--seed", "5", "--runs", "1200")


@pytest.fixture
def cluster(tmp_path):
    def dask(program, *flags):
        command = [sys.executable, "-m", "distributed.cli.dask_" + program, *flags]
        shared = ["--host=127.0.0.1", "--dashboard-address=127.0.0.1:0", "--no-dashboard"]
        return subprocess.Popen([*command, *shared, f"--scheduler-file={file}"], cwd=tmp_path)

    file = tmp_path / "scheduler.json"
    processes = [dask("scheduler", "--port=0")]
    processes += [dask("worker", "--nthreads=1", "--no-nanny") for _ in range(2)]
    try:
        wait_until(lambda: file.exists() and file.read_text().endswith("}"))
        yield json.loads(file.read_text())["address"], processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


def is_running_a_shard(worker):
    threads = Path(f"/proc/{worker.pid}/task").glob("*/children")
    return any(children.read_text() for children in threads)


def test_losing_a_worker_changes_no_finding(cli, cluster):
    address, workers = cluster
    # The shards are slow until a worker has died in the middle of one.
    kernel(cli, *FAULTS, before='if (access("go", F_OK)) usleep(20000);')
    process = start(cli, *SEARCH, "--jobs", "6", "--scheduler", address, "--out", "spread")
    wait_until(lambda: all(map(is_running_a_shard, workers)))
    workers[0].kill()
    cli.write("go", "")
    assert process.wait() == 1
    spread = report(cli.folder / "spread")["targets"][0]

    for shard in range(6):
        start(cli, *SEARCH, "--shard", f"{shard}/6", "--out", f"parts/{shard}").wait()
    serial = cli(1, "report", "parts")
    assert kinds(spread) == sorted(FAULTS) and spread["finished"]
    assert spread["cases"] == serial["cases"] == 1200
    for ours, theirs in zip(spread["findings"], serial["findings"], strict=True):
        assert ours | {"replay": ""} == theirs | {"replay": ""}
        saved = [(cli.folder / out / ours["file"]).read_text() for out in ("spread", "out")]
        assert saved[0] == saved[1]

    cli(2, *SEARCH, "--scheduler", address, "--contract", "loose", says="loose")


def test_an_address_that_is_none_is_named(cli):
    kernel(cli)
    cli(2, *SEARCH, "--scheduler", "pigeon://127.0.0.1", says="cannot run on the scheduler")
