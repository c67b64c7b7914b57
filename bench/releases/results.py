"""Reduces a report to what a fixed seed must repeat, and lists how two such results differ."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

Result = dict[str, Any]

# Of a target's entry in report.json. Times, versions and notes are left out.
TARGET_KEYS = "verdict reasons cases failed_cases dims_tried max_ulp graphs refused inconclusive"
# Of each output. These counts are equal only if the same cases met the same intervals.
OUTPUT_KEYS = "route elements unconstrained discerning pinned"
# Of a finding's own file. `case` is the shrunk case, with every byte of its tensors.
FINDING_KEYS = "summary site other_site also_seen_as found_at case meets intermittent path listing"

FOLDERS = re.compile(r"(?<![\w.)\]])(?:/[\w.+@-]+)+/")
ABSENT = "(absent)"
MAX_SHOWN = 200


def _pick(entry: Result, keys: str) -> Result:
    return {key: entry[key] for key in keys.split() if key in entry}


def _finding(file: Path) -> Result:
    finding = _pick(json.loads(file.read_text()), FINDING_KEYS)
    # The Pallas targets are functions of kerncheck's own package, whose lines move with any edit.
    if "/python/kerncheck/" in finding["site"]["file"]:
        del finding["site"]
    return finding


def results_in(out: Path) -> dict[str, Result]:
    """By target name. Absolute paths lose their folders, which depend on the checkout."""
    results = {}
    for target in json.loads((out / "report.json").read_text())["targets"]:
        result = _pick(target, TARGET_KEYS)
        result["outputs"] = {n: _pick(stats, OUTPUT_KEYS) for n, stats in target["outputs"].items()}
        result["findings"] = {
            found["signature"]: _finding(out / found["file"]) for found in target["findings"]
        }
        results[target["name"]] = json.loads(FOLDERS.sub("", json.dumps(result)))
    return results


def _shown(value: Any) -> str:
    text = value if value is ABSENT else json.dumps(value)
    return text if len(text) <= MAX_SHOWN else text[:MAX_SHOWN] + "..."


def differences(old: Any, new: Any, path: str = "") -> Iterator[str]:
    """A line for each innermost key whose values differ."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            yield from differences(old.get(key, ABSENT), new.get(key, ABSENT), f"{path}/{key}")
    elif old != new:
        yield f"{path[1:]}: {_shown(old)} -> {_shown(new)}"
