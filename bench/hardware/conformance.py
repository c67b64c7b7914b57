"""Runs `kerncheck conform` on each device."""

import json
import subprocess
from collections.abc import Sequence
from pathlib import Path


def verdicts(
    binary: Path, device: str, targets: Sequence[Path], corpus: Path, out: Path
) -> dict[str, str]:
    """Each target's verdict. The command's report, findings and output stay in `out`."""
    report, log = out / "report.json", out / "conform.log"
    out.mkdir(parents=True, exist_ok=True)
    report.unlink(missing_ok=True)  # An earlier run's must not pass for this one's.
    options = ["--device", device, "--corpus", str(corpus), "--out", str(out)]
    with log.open("w") as output:
        subprocess.run([binary, "conform", *targets, *options], stdout=output, stderr=output)
    if not report.exists():
        raise RuntimeError(f"conform wrote no report for the {device}:\n{log.read_text()}")
    return {entry["name"]: entry["verdict"] for entry in json.loads(report.read_text())["targets"]}
