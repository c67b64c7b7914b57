"""The client side of `--scheduler`: it gives each shard to Dask as a task, and unpacks the folders
that come back. It runs as a script, so that Dask sends its functions by value, and workers need no
Python package of kerncheck's. It exits as the command does, or with 4 if Dask is missing."""

import ctypes
import importlib.util
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
import uuid
from pathlib import Path

_PR_SET_PDEATHSIG = 1
_PATIENCE = 600  # Seconds that a cluster may have no worker, as while Slurm's queue is long.

Files = dict[str, bytes]


def run_shard(
    command: list[str], folder: str, settings: dict[str, str], stop: str
) -> tuple[int, str, Files]:
    """Runs on a worker. Returns the exit status, what was printed, and the files written."""
    from distributed import Event

    for path in (command[0], folder):
        if not os.path.exists(path):
            return 2, f"kerncheck: the worker on {os.uname().nodename} does not have {path}", {}
    event = Event(stop)
    if event.is_set():
        return 3, "", {}
    search_path = os.pathsep.join([os.environ.get("PATH", ""), settings["PATH"]])
    prctl = ctypes.CDLL(None).prctl
    with tempfile.TemporaryDirectory() as out, tempfile.TemporaryFile() as log:
        process = subprocess.Popen(
            [*command[:2], f"--out={out}", *command[2:]],
            cwd=folder,
            env=os.environ | settings | {"PATH": search_path},
            stdout=log,
            stderr=log,
            preexec_fn=lambda: prctl(_PR_SET_PDEATHSIG, signal.SIGKILL),
        )
        while process.poll() is None:
            if event.wait(0.25):
                process.send_signal(signal.SIGINT)
                process.wait()
        log.seek(0)
        saved = Path(out).rglob("*.json")
        files = {str(path.relative_to(out)): path.read_bytes() for path in saved}
        return process.returncode, log.read()[-8000:].decode(errors="replace"), files


def unpack(files: Files, folder: Path) -> None:
    """Writes a shard's files. The report is written last, so a folder that has one is complete."""
    for name in sorted(files, key=lambda name: name == "report.json"):
        path = folder / name if name == "report.json" else folder / "findings" / Path(name).name
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_suffix(".kerncheck-draft")
        draft.write_bytes(files[name])
        draft.replace(path)


def has_finished(folder: Path) -> bool:
    report = folder / "report.json"
    return report.exists() and all(t["finished"] for t in json.loads(report.read_text())["targets"])


def main(address: str, whole: str, jobs: str, out: str, *command: str) -> int:
    if not importlib.util.find_spec("distributed"):
        return 4
    from distributed import Client, Event, KilledWorker

    client = Client(address, timeout=10)
    client.wait_for_workers(1, timeout=_PATIENCE)
    index, count = map(int, whole.split("/"))
    begun = [int(path.name.rpartition("-")[2]) for path in Path(out).glob("*-of-*")]
    total = count * int(jobs) or max(begun, default=count * sum(client.nthreads().values()))
    stop = f"kerncheck-{uuid.uuid4()}"
    settings = {key: os.environ.get(key, "") for key in ("PATH", "KERNCHECK_PYTHON")}
    running = {}
    for number in range(index, total, count):
        folder = Path(out) / f"{number}-of-{total}"
        if not has_finished(folder):
            words = [*command[:2], f"--shard={number}/{total}", *command[2:]]
            task = client.submit(run_shard, words, os.getcwd(), settings, stop, pure=False)
            running[task] = folder

    stops: list[object] = []
    signal.signal(signal.SIGINT, lambda *_: stops.append(None))
    worst, staffed = 0, time.monotonic()
    while running:
        time.sleep(0.1)
        if stops:
            Event(stop).set()
        if client.nthreads():
            staffed = time.monotonic()
        elif stops or time.monotonic() - staffed > _PATIENCE:
            print("kerncheck: the cluster has no worker left")
            return 5
        for task in [task for task in running if task.done()]:
            try:
                status, said, files = task.result()
            except KilledWorker:
                status, said, files = 5, "kerncheck: each worker that took it died", {}
            unpack(files, running.pop(task))
            if status not in (0, 1, 3) and not stops:
                worst = 2 if status == 2 else 5
                print(said)
            if status == 2 or (status == 1 and "--fail-fast" in command):
                stops.append(None)
    client.close()
    return worst


if __name__ == "__main__":
    try:
        sys.exit(main(*sys.argv[1:]))
    except Exception as error:
        print(f"kerncheck: cannot run on the scheduler at {sys.argv[1]}: {error}")
        sys.exit(2)
