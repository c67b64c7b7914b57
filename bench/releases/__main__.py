"""Fuzzes every bundled target with an earlier commit's build and with this checkout's, using one
seed and fixed numbers of cases, and prints each difference. Both builds read the earlier commit's
target files. Exits 1 if anything differs, and 2 if the comparison could not be made."""

import argparse
import functools
import itertools
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from .release import ROOT, Release
from .results import Result, differences, results_in
from .targets import Target, bundled

LAST_RELEASE = "994bdf8"
# One command fuzzes several targets, so that a framework is imported once for all of them.
BATCH_SIZE = 14


def batches(targets: list[Target]) -> Iterator[list[Target]]:
    """Groups of target files that share a folder and flags. A built-in target stands alone."""
    for _, group in itertools.groupby(
        targets, lambda t: (os.path.dirname(t.argument) or t.argument, t.flags)
    ):
        while batch := list(itertools.islice(group, BATCH_SIZE)):
            yield batch


def fuzz(binary: Path, batch: list[Target], seed: int, checkout: Path) -> dict[str, Result]:
    with tempfile.TemporaryDirectory() as out:
        command = [str(binary), "fuzz", *(target.argument for target in batch), *batch[0].flags]
        command += ["--seed", str(seed), "--device", "cpu", "--python", sys.executable]
        done = subprocess.run([*command, "--out", out], cwd=checkout, capture_output=True)
        said = done.stderr.decode(errors="replace")
        if done.returncode not in (0, 1, 3) or not Path(out, "report.json").exists():
            raise ValueError(f"{' '.join(command)} ended with status {done.returncode}:\n{said}")
        return results_in(Path(out))


def describe(result: Result) -> str:
    return f"{result['verdict']}, {result['cases']} cases " + " ".join(result["findings"])


def compare(batch: list[Target], release: Release, options: argparse.Namespace) -> list[str]:
    """Prints a line for each target, and returns their statuses: same, DIFFERS, EMPTY or saved."""
    seed = options.seed
    old = {t.name: saved for t in batch if (saved := release.saved_result(t, seed))}
    if missing := [target for target in batch if target.name not in old]:
        old |= fuzz(options.release_binary, missing, seed, release.checkout)
        # A run of no cases may come from a missing package, and is tried again next time.
        for target in filter(lambda t: old[t.name]["cases"] > 0, missing):
            release.save_result(target, seed, old[target.name])
    new = old if options.release_only else fuzz(options.binary, batch, seed, release.checkout)
    statuses, lines = [], []
    for target in batch:
        result = new[target.name]
        details = list(differences(old[target.name], result))
        status = "DIFFERS" if details else "saved" if options.release_only else "same"
        if not details and result["cases"] == 0:
            status, details = "EMPTY", result["reasons"]
        statuses.append(status)
        lines += [f"{status:8}{target.argument}: {describe(result)}".rstrip()]
        lines += [" " * 10 + detail for detail in details]
    print("".join(line + "\n" for line in lines), end="", flush=True)
    return statuses


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser("scripts/compare-release", description=__doc__)
    add = parser.add_argument
    add("commit", nargs="?", default=LAST_RELEASE, help=f"default: {LAST_RELEASE}")
    add("--only", nargs="+", default=[], metavar="PATTERN", help="as in 'kernels/faults/*' or jax")
    add("--seed", type=int, default=1)
    add("--jobs", type=int, default=os.cpu_count(), help="commands to run at once")
    add("--folder", type=Path, default=ROOT / "build/releases", help="keeps builds and results")
    add("--binary", type=Path, default=ROOT / "build/release/bin/kerncheck", help="the new build")
    add("--release-binary", type=Path, help="a build of COMMIT, in place of making one")
    add("--release-only", action="store_true", help="saves COMMIT's results, and compares nothing")
    return parser.parse_args()


def main() -> int:
    options = parse_options()
    release = Release(options.commit, options.folder)
    targets = bundled(release.checkout, options.only)
    options.binary = options.binary.resolve()
    options.release_binary = (options.release_binary or release.build()).resolve()
    with ThreadPoolExecutor(options.jobs) as pool:
        work = functools.partial(compare, release=release, options=options)
        statuses = [status for group in pool.map(work, batches(targets)) for status in group]
    differing, empty = statuses.count("DIFFERS"), statuses.count("EMPTY")
    outcome = "nothing was compared" if options.release_only else f"{differing} differ"
    print(f"{len(statuses)} targets against {release.commit}: {outcome}, and {empty} ran no case")
    return 1 if differing else 2 if empty else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (ValueError, OSError) as error:
        print(f"compare-release: {error}", file=sys.stderr)
        sys.exit(2)
