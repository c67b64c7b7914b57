"""Jobs, shards, corpora, limits, and runs that are cut short."""

import contextlib
import json
import random
import shutil
import signal
import subprocess
import time
from pathlib import Path
from xml.etree import ElementTree

import pytest
from conftest import BINARY, ROOT, SCALE, leave_out
from scaling import FAULTS, kernel, kinds, report, start, wait_until

SEARCH = ("fuzz", "t.toml", "--seed", "1")


def test_jobs_find_what_their_shards_do_and_share_the_cases(cli):
    kernel(cli, *FAULTS)
    together = cli(1, *SEARCH, "--runs", "1501", "--jobs", "2")
    assert kinds(together) == sorted(FAULTS) and together["cases"] == 1501
    assert not (cli.folder / "out/shards").exists()
    for shard in ("1", "2"):
        cli((0, 1), *SEARCH, "--runs", "1501", "--shard", shard + "/2", "--out", "parts/" + shard)
    merged = cli(1, "report", "parts")
    assert (merged["findings"], merged["cases"]) == (together["findings"], 1501)
    assert cli(1, "report", "parts/2", "parts/1", "parts/1") == merged
    shutil.rmtree(cli.folder / "parts")
    for finding in merged["findings"]:
        cli(1, "repro", "out/" + finding["file"], says=finding["kind"])


def test_a_missing_shard_is_no_pass(cli):
    kernel(cli)
    cli(0, *SEARCH, "--runs", "300", "--shard", "0/3", says="only shard 0/3")
    cli(3, "report", "out", says="no report came from shard 1/3, 2/3")


def test_the_shards_of_a_suite_add_up_to_it(cli):
    kernel(cli, "out-of-bounds")
    whole = cli(1, "conform", "t.toml")
    assert cli(1, "conform", "t.toml", "--jobs", "3")["suite"] == whole["suite"]
    name = next(name for name, cell in whole["suite"].items() if "finding" in cell)
    assert cli(1, "conform", "t.toml", "--cases", name)["suite"] == {name: whole["suite"][name]}
    cli(3, "conform", "t.toml", "--cases", "nothing/*", says="no case was run")


@pytest.mark.parametrize(
    "flags, cause",
    [
        (["--shard", "3/2"], "--shard takes I/N"),
        (["--shard", "1"], "--shard takes I/N"),
        (["--jobs", "0"], "--jobs"),
        (["--jobs", "2", "--contract", "loose"], "loose"),
        (["--basline", "x"], "--basline"),
        (["--corpus", "t.toml"], "there is no folder t.toml"),
        (["--corpus", "new", "--corpus", "absent"], "there is no folder absent"),
        (["--case-time", "0"], "--case-time takes"),
        (["--case-memory", "lots"], "--case-memory takes a size"),
    ],
)
def test_bad_flags_are_named(cli, flags, cause):
    kernel(cli)
    cli(2, *SEARCH, *flags, says=cause)


def test_a_corpus_persists_merges_and_is_minimised(cli):
    def entries(name):
        return {path.name for path in (cli.folder / name / "t").glob("*.choices")}

    kernel(cli)
    for seed, name in enumerate("ab"):
        cli(0, "fuzz", "t.toml", "--seed", str(seed), "--runs", "500", "--corpus", name)
    a, b = entries("a"), entries("b")
    assert 10 < len(a) < 200
    assert cli(0, *SEARCH, "--runs", "0", "--corpus", "a", "--corpus", "b")["cases"] == len(
        a
    ) + len(b)
    merged = entries("a")
    assert merged < a | b and merged & b and entries("b") == b
    cli(0, *SEARCH, "--runs", "0", "--corpus", "a")
    assert entries("a") == merged


def test_a_finding_in_the_corpus_runs_first(cli):
    kernel(cli, "crash")
    cli(1, *SEARCH, "--runs", "1000", "--corpus", "kept")
    assert kinds(cli(1, *SEARCH, "--runs", "0", "--corpus", "kept")) == ["crash"]
    kernel(cli)
    assert cli(0, "conform", "t.toml", "--corpus", "kept")["saved_cases"] == {"crash": True}


@pytest.mark.parametrize("jobs", ["1", "2"])
def test_a_killed_run_resumes_with_what_is_left(cli, jobs):
    kernel(cli, "out-of-bounds", before='if (access("go", F_OK)) usleep(2000);')
    command = (*SEARCH, "--runs", "4000", "--jobs", jobs, "--resume")
    process = start(cli, *command)

    def has_come_far():
        out = cli.folder / "out"
        target = (out / "report.json").exists() and report(out)["targets"][0]
        return target and target["findings"] and target["cases"] > 100

    wait_until(has_come_far)
    process.kill()
    process.wait()
    assert not report(cli.folder / "out")["targets"][0]["finished"]
    cli.write("go", "")
    resumed = cli(1, *command, says="cut short, and resumed")
    assert resumed["finished"] and kinds(resumed) == ["out-of-bounds"]
    assert 4000 <= resumed["cases"] <= 4002  # The finding's case runs again.


@pytest.mark.parametrize("jobs", ["2", "3"])
def test_shards_of_other_code_are_not_resumed(cli, jobs):
    kernel(cli, "out-of-bounds")
    finished = start(cli, *SEARCH, "--runs", "1000", "--shard", "0/2", "--out", "out/shards/0-of-2")
    assert finished.wait() == 1
    cut_short = report(cli.folder / "out/shards/0-of-2")
    cut_short["targets"][0] |= {"finished": False, "findings": []}
    cli.write("out/report.json", json.dumps(cut_short))
    kernel(cli)
    assert cli(0, *SEARCH, "--runs", "1000", "--jobs", jobs, "--resume")["cases"] == 1000


def assert_readable(out):
    """Returns the names of the findings."""
    for path in out.rglob("*.json"):
        assert json.loads(path.read_text())["format"] == 1
    for path in out.rglob("junit.xml"):
        ElementTree.parse(path)
    for path in out.rglob("index.html"):
        assert path.read_text().endswith("</html>\n")
    for path in out.rglob("*.choices"):
        assert path.read_text().endswith("\n")
    if (out / "report.json").exists():
        for finding in report(out)["targets"][0]["findings"]:
            assert (out / finding["file"]).exists()
    return {path.name for path in out.glob("findings/*.json")}


def test_twenty_kills_lose_no_finding_and_leave_no_broken_file(cli):
    kernel(cli, *FAULTS, before="usleep(300);")
    out, chance, saved = cli.folder / "out", random.Random(1), set()
    for kill in range(20):
        flags = ["--jobs", str(1 + kill % 2), "--corpus", "out/corpus", *["--resume"][: kill % 3]]
        process = start(cli, "fuzz", "t.toml", "--time", "100", *flags)
        time.sleep(chance.uniform(0, 0.15 if kill % 5 else 1.3))
        process.kill()
        assert process.wait() == -signal.SIGKILL
        now = assert_readable(out)
        assert now >= saved
        saved = now
    assert saved
    for name in saved:
        cli(1, "repro", "out/findings/" + name)
    wait_until(lambda: not processes_in(cli.folder))


def processes_in(folder):
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):  # It has ended.
            if (process / "cwd").readlink() == folder:
                found.append(process)
    return found


# Runs on a disk of its own, fills it, runs again, and copies the disk out.
ON_A_FULL_DISK = """
mkdir disk && mount -t tmpfs -o size=400k none disk || exit
"$0" fuzz t.toml --seed 1 --runs 1500 --fail-fast --out disk >first.txt
cp -r disk before
(sleep "$1"; cat /dev/zero >disk/filler) 2>/dev/null &
"$0" fuzz t.toml --seed 2 --time 1.5 --out disk --corpus disk/corpus >second.txt 2>&1
echo $? >status; wait; rm disk/filler; cp -r disk after
"""


@pytest.mark.parametrize("delay", ["0", "0.7"])
def test_a_full_disk_loses_no_finding_and_leaves_no_broken_file(cli, delay):
    kernel(cli, *FAULTS)
    command = ["unshare", "--user", "--map-root-user", "--mount", "sh", "-c", ON_A_FULL_DISK]
    done = subprocess.run([*command, BINARY, delay], cwd=cli.folder, capture_output=True, text=True)
    if not (cli.folder / "first.txt").exists():
        pytest.skip("no disk can be mounted here: " + done.stderr)
    assert (cli.folder / "status").read_text() == "2\n"
    assert "No space left on device" in (cli.folder / "second.txt").read_text()
    assert assert_readable(cli.folder / "after") >= assert_readable(cli.folder / "before") != set()
    assert not list((cli.folder / "after").rglob("*.kerncheck-draft"))


def test_a_case_over_its_time_is_a_hang(cli):
    kernel(cli, before="if (n > 48) usleep(100000);")
    found = cli(1, *SEARCH, "--runs", "500", "--case-time", "0.03", "--fail-fast")["findings"][0]
    assert found["kind"] == "hang"
    cli(1, "repro", "out/" + found["file"], says="after 30 ms")
    cli(0, "repro", "out/" + found["file"], "--case-time", "10")


def test_a_case_over_its_memory_is_a_finding(cli):
    greed = "volatile char* p = malloc(1 << 28); for (int i = 0; i < 1 << 28; i += 4096) p[i] = 1;"
    kernel(cli, before=f"if (n > 48) {{ {greed} free((void*)p); }}")
    found = cli(1, *SEARCH, "--runs", "500", "--case-memory", "16M", "--fail-fast")["findings"][0]
    assert (found["kind"], found["dims"]) == ("out-of-memory", {"n": 49})
    cli(0, "repro", "out/" + found["file"], "--case-memory", "1G")


def test_a_finding_that_does_not_replay_is_flaky(cli):
    kernel(cli, "crash", before="static int calls; if (++calls == 9) return;")
    found = cli(1, *SEARCH, "--runs", "1000", says="flaky wrong-value")["findings"]
    assert {f["kind"]: f["flaky"] for f in found} == {"wrong-value": True, "crash": False}


def resident_kib(folder):
    total = 0
    for process in processes_in(folder):
        try:
            total += 4 * int((process / "statm").read_text().split()[1])
        except OSError:
            continue
    return total


@pytest.mark.nightly
@pytest.mark.scaled
@pytest.mark.parametrize("target", ["softmax.toml", "tags/propagator.toml"])
def test_memory_is_flat_over_thirty_minutes(cli, target):
    flags = ("--time", str(max(1800 * SCALE, 10)), "--corpus", "corpus", "--device", "cpu")
    process = start(cli, "fuzz", ROOT / "kernels" / target, *flags)
    samples = []
    while process.poll() is None:
        samples.append(resident_kib(cli.folder) / 1024)
        time.sleep(1)
    sixth = len(samples) // 6
    medians = [sorted(samples[i * sixth : (i + 1) * sixth])[sixth // 2] for i in range(6)]
    print(target, report(cli.folder / "out")["targets"][0]["cases"], "cases; MiB:", medians)
    assert process.returncode == 0
    if SCALE < 1:
        leave_out(f"that the memory of {target} is flat, which shows only after warming up")
    assert medians[-1] < 1.1 * medians[1]
