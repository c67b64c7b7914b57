import json
import os
import subprocess
import textwrap
from pathlib import Path

import pytest

BINARY = os.environ.get(
    "KERNCHECK_BINARY", Path(__file__).parents[2] / "build/release/bin/kerncheck"
)


class Cli:
    """Runs the real command in a folder of its own."""

    def __init__(self, folder):
        self.folder = folder

    def write(self, name, text):
        (self.folder / name).write_text(textwrap.dedent(text))

    def library(self, source):
        self.write("k.c", source)
        subprocess.run(
            ["gcc", "-O1", "-shared", "-fPIC", "k.c", "-o", "k.so", "-lm"],
            cwd=self.folder,
            check=True,
        )

    def __call__(self, status, *args, says=""):
        """Returns the first target's entry in the report, unless the input was refused."""
        # A test's own faults must reach kerncheck as signals, and not as the sanitizer's reports.
        options = os.environ | {"ASAN_OPTIONS": "handle_segv=0:handle_abort=0"}
        done = subprocess.run(
            [BINARY, *args], cwd=self.folder, capture_output=True, text=True, env=options
        )
        self.output = done.stdout + done.stderr
        assert done.returncode == status and says in self.output, self.output
        report = self.folder / "out/report.json"
        return None if status == 2 else json.loads(report.read_text())["targets"][0]

    def fuzz(self, status, runs=300, says=""):
        return self(
            status,
            "fuzz",
            "t.toml",
            "--seed",
            "1",
            "--runs",
            str(runs),
            "--device",
            "cpu",
            says=says,
        )

    def finding(self, kind, says=""):
        """Fuzzes t.toml, and replays the finding."""
        target = self(
            1,
            "fuzz",
            "t.toml",
            "--seed",
            "1",
            "--runs",
            "2000",
            "--fail-fast",
            "--device",
            "cpu",
            says=says,
        )
        found = target["findings"][0]
        assert found["kind"] == kind, self.output
        if kind != "hang":
            self(1, "repro", "out/" + found["file"], says=kind)
        return found


@pytest.fixture
def cli(tmp_path):
    return Cli(tmp_path)
