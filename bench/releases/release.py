"""An earlier commit's files, its build, and the results that its build has given."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from .results import Result
from .targets import Target

ROOT = Path(__file__).parents[2]


def _run(*command: str | Path, given: bytes = b"") -> bytes:
    done = subprocess.run(command, cwd=ROOT, capture_output=True, input=given)
    if done.returncode != 0:
        said = (done.stdout + done.stderr).decode(errors="replace")[-4000:]
        raise ValueError(f"{' '.join(map(str, command))} failed:\n{said}")
    return done.stdout


class Release:
    """Keeps all that belongs to one commit in FOLDER/COMMIT, so that nothing is done twice."""

    def __init__(self, commit: str, folder: Path):
        found = _run("git", "rev-parse", "--verify", commit + "^{commit}")
        self.commit = found.decode()[:12]
        self.folder = folder.resolve() / self.commit
        self.checkout = self.folder / "checkout"
        if not self.checkout.exists():
            self._export()
        # Other frameworks or another compiler may rightly give other results.
        self._tools = (ROOT / "scripts/constraints.txt").read_bytes() + _run("nvcc", "--version")

    def _export(self) -> None:
        draft = self.folder / "draft"
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(parents=True)
        _run("tar", "-xC", draft, given=_run("git", "archive", self.commit))
        for ggml in ROOT.glob("build/ggml-*"):
            shutil.copytree(ggml, draft / "build" / ggml.name)
        draft.rename(self.checkout)

    def build(self, program: str = "kerncheck") -> Path:
        """Returns the path of the program."""
        build = self.checkout / "build/release"
        os.environ["CCACHE_BASEDIR"] = str(self.checkout)  # So that earlier builds' objects serve.
        if not (build / "build.ninja").exists():
            print(f"building {self.commit}, which takes a few minutes once", file=sys.stderr)
            _run(
                "cmake",
                "-S",
                self.checkout,
                "--preset",
                "release",
                f"-DPython_EXECUTABLE={sys.executable}",
            )
        _run("ninja", "-C", build, f"-j{os.cpu_count()}", program)
        return build / "bin" / program

    def _file(self, target: Target, seed: int) -> Path:
        key = hashlib.sha256(repr((target, seed)).encode() + self._tools).hexdigest()[:12]
        return self.folder / "results" / f"{target.name}-{key}.json"

    def saved_result(self, target: Target, seed: int) -> Result | None:
        file = self._file(target, seed)
        return json.loads(file.read_text()) if file.exists() else None

    def save_result(self, target: Target, seed: int, result: Result) -> None:
        file = self._file(target, seed)
        file.parent.mkdir(exist_ok=True)
        draft = file.with_suffix(f".{os.getpid()}")
        draft.write_text(json.dumps(result))
        draft.rename(file)
