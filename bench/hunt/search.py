"""Fuzzes the targets of kernels/packages on the virtual GPU, against their known findings.

Usage: python -m bench.hunt.search [PACKAGE[/TARGET]...] [--time SECONDS] [--seed N]

Each target's reports go to build/hunt/PACKAGE/TARGET. It exits 1 if a target has a new finding,
cannot be run, or is inconclusive with no known finding to explain that."""

import argparse
import subprocess
import sys
from pathlib import Path

from .packages import CORPUS, KERNCHECK, ROOT, TARGETS, architecture_of, python_of


def is_as_expected(target: Path, flags: list[str]) -> bool:
    package = target.parent.name
    words: list[object] = [KERNCHECK, "fuzz", target.relative_to(ROOT), "--device", "virtual"]
    words += ["--arch", architecture_of(target), "--python", python_of(package)]
    words += ["--out", Path("build/hunt", package, target.stem), *flags]
    if (baseline := CORPUS / package / "known.toml").exists():
        words += ["--baseline", baseline.relative_to(ROOT)]
    done = subprocess.run(list(map(str, words)), stdout=subprocess.PIPE, text=True, cwd=ROOT)
    is_right = done.returncode == 0 or done.returncode == 3 and "KNOWN" in done.stdout
    print(f"{done.stdout}{'ok' if is_right else 'WRONG':5} {package}/{target.stem}", flush=True)
    return is_right


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=["*"])
    options, flags = parser.parse_known_args()
    targets: list[Path] = []
    for name in options.names:
        matches = sorted(TARGETS.glob(f"{name}.toml" if "/" in name else f"{name}/*.toml"))
        if not matches:
            parser.error(f"kernels/packages has no target that matches {name}")
        targets += matches
    return int(not all([is_as_expected(target, flags) for target in targets]))


if __name__ == "__main__":
    sys.exit(main())
