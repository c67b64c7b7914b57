"""Shows that a bug of corpus/findings is in its package as released, and goes with its fix."""

import argparse
import json
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
from subprocess import CompletedProcess

from . import fixes
from .packages import CORPUS, ROOT, architecture_of, kerncheck, python_of

# A description, whether it is as expected, and the output that shows it.
Step = tuple[str, bool, str]


def _reproducer_in(folder: Path) -> Path:
    (script,) = folder.glob("repro.[pc][yu]")
    return script


def _command_for(script: Path, python: Path, overlay: Path | None) -> list[object]:
    """A CUDA source has nvcc's flags in a line `// flags: ...`, where $site holds the packages."""
    if script.suffix == ".py":
        return [python, script]
    flags = script.read_text().partition("// flags: ")[2].partition("\n")[0]
    site = overlay or next(python.parents[1].glob("lib/python3*/site-packages"))
    build = f'site=$1; nvcc {flags} "$2" -o build/repro && build/repro'
    return ["sh", "-c", build, "sh", site, script]


def _run_reproducer(folder: Path, python: Path, overlay: Path | None, *sizes: str) -> Step:
    script = _reproducer_in(folder)
    command = [*_command_for(script, python, overlay), *sizes]
    done = kerncheck("run", "--arch", architecture_of(script), "--", *command, overlay=overlay)
    if overlay or sizes:
        # A fix may refuse the call, or leave it to PyTorch. Nothing is launched then.
        is_quiet = done.returncode in (0, 3) and "actual:" in done.stdout
        return f"the reproducer passes{' at a small size' * bool(sizes)}", is_quiet, done.stdout
    # A script that merely raises fails as well, so it must also get as far as its comparison.
    shows = "actual:" in done.stdout or "command-failed" not in done.stdout
    return "the reproducer fails", done.returncode == 1 and shows, done.stdout


def _replay(folder: Path, python: Path, overlay: Path | None) -> CompletedProcess[str]:
    return kerncheck("repro", folder / "finding.json", "--python", python, overlay=overlay)


def steps(bug: str) -> Iterator[Step]:
    folder = CORPUS / bug
    python = python_of(folder.parent.name)
    finding = json.loads((folder / "finding.json").read_text())
    # A finding of `run` came from the reproducer itself, so there is nothing else to replay.
    has_case = bool(finding["target"]["file"])
    # Such a reproducer needs gigabytes of a real GPU. It takes its size as an argument.
    is_giant = "sys.argv" in _reproducer_in(folder).read_text()

    if has_case:
        done = _replay(folder, python, None)
        yield "the finding replays", done.returncode == 1, done.stdout
    yield _run_reproducer(folder, python, None, *["2"] * is_giant)
    if not (folder / "fix.toml").exists():
        return
    # A fixed place keeps the compilers' caches valid from one run to the next.
    overlay = ROOT / "build/fixed" / bug
    shutil.rmtree(overlay, ignore_errors=True)
    environments = (python.parents[1], ROOT / ".venv")
    sites = [site for one in environments for site in one.glob("lib/python3*/site-packages")]
    fixes.apply(folder / "fix.toml", sites, overlay)
    if has_case:
        done = _replay(folder, python, overlay)
        yield "with the fix, the finding goes", done.returncode == 0, done.stdout
    if not is_giant:
        text, is_right, output = _run_reproducer(folder, python, overlay)
        yield f"with the fix, {text}", is_right, output


def bugs_of_the_virtual_gpu() -> list[str]:
    """The others need no environment of their own, and tests/python/findings_test.py runs them."""
    return sorted(
        str(file.parent.relative_to(CORPUS))
        for file in CORPUS.glob("*/*/finding.json")
        if json.loads(file.read_text())["device"] == "virtual"
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bugs", nargs="*", metavar="PACKAGE/BUG")
    known = bugs_of_the_virtual_gpu()
    bugs = parser.parse_args().bugs or known
    for bug in set(bugs) - set(known):
        parser.error(f"corpus/findings has no bug {bug} that was found on the virtual GPU")
    is_wrong = False
    for bug in bugs:
        for text, is_right, output in steps(bug):
            print(f"{'ok' if is_right else 'WRONG':5} {bug}: {text}", flush=True)
            if not is_right:
                print(output[-3000:])
                is_wrong = True
    return int(is_wrong)


if __name__ == "__main__":
    sys.exit(main())
