"""A run replaces only what kerncheck wrote, and leaves nothing else behind."""

import resource
import subprocess
import time
from pathlib import Path

import pytest
from conftest import BINARY, ROOT
from small_targets import NATIVE, PYTHON, write_python_target

VERIFY = "verify", "--candidate=k.py:f", "--reference=k.py:f", "--shapes=[(4,)]", "--runs=5"


def start(cli, *arguments, **options):
    command = [BINARY, "fuzz", "t.toml", *arguments]
    return subprocess.Popen(
        command,
        cwd=cli.folder,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        **options,
    )


def wait_until(holds):
    deadline = time.monotonic() + 60
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.mark.parametrize("name", ["index.html", "summary.md", "junit.xml", "report.json"])
def test_out_keeps_a_file_with_the_name_of_a_report(cli, name):
    write_python_target(cli, 2)
    cli.write(name, '{"targets": "mine"}')
    cli(2, "fuzz", "t.toml", "--out", ".", says=f"{name} exists, and kerncheck did not write it")
    assert (cli.folder / name).read_text() == '{"targets": "mine"}'


def test_verify_keeps_a_target_file_and_an_archive_but_replaces_its_own(cli):
    write_python_target(cli, 2)
    (cli.folder / "out/targets").mkdir(parents=True)
    for name in ("out/targets/f.toml", "weights.npz"):
        cli.write(name, "# mine")
    cli(2, *VERIFY, "--save-suite=weights.npz", says="--save-suite did not write it")
    for _ in range(2):
        cli(0, *VERIFY, "--save-suite=suite.npz")
    assert {(cli.folder / name).read_text() for name in ("out/targets/f.toml", "weights.npz")} == {
        "# mine"
    }
    assert len(list(cli.folder.glob("out/targets/**/f.toml"))) == 2


def test_emit_keeps_a_script_that_it_did_not_write(cli):
    finding = ROOT / "corpus/findings/onnxruntime/sin-f64/finding.json"
    cli.write("model.py", "# mine")
    cli(2, "repro", finding, "--emit=model.py", "--python=/bin/false", says="did not write it")
    assert (cli.folder / "model.py").read_text() == "# mine"
    for _ in range(2):
        cli(
            2,
            "repro",
            finding,
            "--emit=bug.py",
            "--python=/bin/false",
            says="cannot start a worker",
        )


def test_an_update_follows_a_link_keeps_permissions_and_prints_no_fail(cli):
    write_python_target(cli, 3)
    (cli.folder / "team").mkdir()
    cli.write("team/shared.toml", "format = 1\n")
    shared, link = cli.folder / "team/shared.toml", cli.folder / "known.toml"
    shared.chmod(0o664)
    link.symlink_to("team/shared.toml")
    cli(
        0, "fuzz", "t.toml", "--runs=20", "--baseline=known.toml", "--update-baseline", says="KNOWN"
    )
    assert "FAIL" not in cli.output
    assert (
        link.is_symlink()
        and "[[known]]" in shared.read_text()
        and shared.stat().st_mode & 0o777 == 0o664
    )
    write_python_target(cli, 2)
    for baseline in (link, shared):
        cli(0, "fuzz", "t.toml", "--runs=20", "--baseline", baseline, says="1 fixed")


def test_a_function_that_exits_leaves_no_file(cli):
    cli.write("t.toml", NATIVE)
    cli.library(
        """
        #include <stdio.h>
        #include <stdlib.h>
        void f(float* y, const float* x, int n) {
          if (n > 50) puts("too long"), exit(1);
          while (n--) y[n] = 2 * x[n];
        }
        """
    )
    cli.fuzz(1, says="exited with status 1: too long")
    assert {file.name for file in cli.folder.iterdir()} == {"t.toml", "k.c", "k.so", "out"}


def test_a_limit_on_file_size_is_an_error_and_leaves_no_draft(cli):
    write_python_target(cli, 2)
    run = start(
        cli, "--runs=20", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (900, 900))
    )
    assert "File too large" in run.communicate()[0] and run.returncode == 2
    assert not list(cli.folder.rglob("*.kerncheck-draft"))


def test_two_runs_cannot_share_a_folder(cli):
    write_python_target(cli, 2)
    first = start(cli, "--time=600")
    wait_until((cli.folder / "out/report.json").exists)
    cli(2, "fuzz", "t.toml", says="another run is writing to out")
    first.kill()
    first.communicate()
    cli.fuzz(0, 20)


@pytest.mark.parametrize("is_killed", [False, True])
def test_a_process_that_the_function_starts_ends_with_the_run(cli, is_killed):
    cli.write("t.toml", PYTHON)
    cli.write(
        "k.py",
        """
        import pathlib, subprocess
        pathlib.Path("pid").write_text(str(subprocess.Popen(["sleep", "600"]).pid))
        def f(x): return 2 * x
        """,
    )
    run = start(cli, "--time=600" if is_killed else "--runs=20")
    wait_until((cli.folder / "out/report.json").exists)
    if is_killed:
        run.kill()
    run.communicate()
    command = Path("/proc", (cli.folder / "pid").read_text(), "cmdline")
    wait_until(lambda: not command.exists() or not command.read_bytes())
