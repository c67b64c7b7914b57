"""Widens the ranges of the released kernels' target files past 2^31 elements, and fuzzes them.

Usage: python -m bench.giant [NAME...]

Each file gets the outermost dimension of its largest tensor raised. For each finding in a giant
case, the kernel's indices are then made 64 bits wide in a copy, and the finding is replayed."""

import collections
import importlib.util
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

KERNCHECK = Path("build/release/bin/kerncheck").resolve()
# As deep as kernels/ggml, so that the files' relative paths still hold.
FOLDER = Path("build/giant")
# For the only dimension of a tensor, and for one of several, which may well be the grid's.
ALL_ELEMENTS, ALL_ROWS = 1 << 33, (1 << 31) - 1


def widened(text: str) -> str:
    file = tomllib.loads(text)
    ranges = {
        name
        for name, dim in file["dims"].items()
        if isinstance(dim, list) or isinstance(dim, dict) and "range" in dim
    }
    shapes = sorted((x.get("shape", []) for x in file["tensors"].values()), key=len, reverse=True)
    names = [
        name
        for shape in shapes
        for size in shape
        for name in re.findall(r"\w+", str(size))
        if name in ranges
    ]
    names = [name for name in names if not re.search(rf"k={name}\b", file["spec"])]
    text = re.sub(r", max_span = \d+", "", text)
    if not names:
        return text
    top = ALL_ELEMENTS if len(shapes[0]) == 1 and len(set(names)) == 1 else ALL_ROWS
    return re.sub(
        rf"^({names[0]} = [^[]*\[[^,]*, )[^\]]*", rf"\g<1>{top}", text, count=1, flags=re.M
    )


def wide_cuda(code: str, numbers: set[int]) -> str:
    """Widens the integers of each function that holds one of these lines."""
    lines = code.split("\n")
    for number in numbers:
        first = max(i for i in range(number) if re.search("__global__|__device__", lines[i]))
        for i in range(first, lines.index("}", number - 1)):
            if re.search("template|constexpr|__shared__", lines[i]):
                continue
            line = re.sub(r"\bint\b(?!\s*[*>])", "int64_t", lines[i])
            line = re.sub(r"(?<!int64_t\()\b(blockIdx\.[xyz])", r"int64_t(\1)", line)
            lines[i] = re.sub(r"\b(min|max)\(", r"WIDE_\1(", line)
    macros = (
        "#define WIDE_min(a, b) ((a) < (b) ? (a) : (b))\n#define WIDE_max(a, b) ((a) < (b) ? "
        "(b) : (a))\n"
    )
    return macros + "\n".join(lines)


def with_wide_indices(
    target: Path, found: dict[str, Any], folder: Path
) -> tuple[Path, dict[str, str]]:
    """A target file for a copy of the kernel whose offsets have 64 bits, and its environment."""
    text = target.read_text()
    file = tomllib.loads(text)
    copy = target.with_stem(target.stem + "_wide")
    if "cuda" in file:
        source = (target.parent / file["cuda"]["source"]).resolve()
        numbers = {
            found["source"]["line"],
            *map(int, re.findall(rf"{source.name}:(\d+)", found["hint"])),
        }
        (folder / source.name).write_text(wide_cuda(source.read_text(), numbers))
        text = text.replace(file["cuda"]["source"], str(folder / source.name))
        copy.write_text(text.replace("flags = [", f'flags = ["-I{source.parent}", "-w", '))
        return copy, {}
    package = re.split(r"[.:]", file["triton"]["function"])[0]
    spec = importlib.util.find_spec(package)
    assert spec and spec.submodule_search_locations
    shutil.copytree(spec.submodule_search_locations[0], folder / package)
    module = folder / file["triton"]["function"].partition(":")[0].replace(".", "/")
    module = module / "__init__.py" if module.is_dir() else module.with_suffix(".py")
    module.write_text(re.sub(r"(\.program_id\([^)]*\))", r"\1.to(tl.int64)", module.read_text()))
    copy.write_text(text)
    return copy, {"PYTHONPATH": str(folder)}


def replay_widened(target: Path, finding: Path, found: dict[str, Any]) -> str:
    """What becomes of the finding. A kernel that is also wrong at small sizes may still fail."""
    with tempfile.TemporaryDirectory() as folder:
        copy, environment = with_wide_indices(target, found, Path(folder))
        words: list[Any] = [KERNCHECK, "repro", finding, "--target", copy]
        done = subprocess.run(words, capture_output=True, text=True, env=os.environ | environment)
    if done.returncode == 1 and found["summary"] not in done.stdout:
        return "another fault is left when widened"
    return "goes when widened" if done.returncode == 0 else "STAYS when widened"


def fuzz(files: list[Path]) -> Iterator[tuple[Path, dict[str, Any]]]:
    """Each target's report, with its folder. A file that cannot be widened ends a run, so the rest
    get another."""
    while files:
        out = FOLDER / f"out-{files[0].stem}"
        words: list[Any] = [KERNCHECK, "fuzz", *files, "--runs", "30", "--seed", "1", "--out", out]
        done = subprocess.run(
            [*words, "--baseline", "corpus/findings/known.toml"],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        (out / "log.txt").write_text(done.stdout)
        targets = json.loads((out / "report.json").read_text())["targets"]
        ran = len(files)
        if done.returncode == 2:
            ran = 1 + max(
                i
                for i, file in enumerate(files)
                if i == 0 or f"{file}:" in done.stdout.splitlines()[-1]
            )
        yield from ((out, target) for target in targets[:ran])
        files = files[ran:]


def main() -> int:
    FOLDER.mkdir(parents=True, exist_ok=True)
    files = [
        file
        for kind in ("ggml", "triton")
        for file in sorted(Path("kernels", kind).glob("*.toml"))
        if file.stem in (sys.argv[1:] or [file.stem])
    ]
    for file in files:
        (FOLDER / file.name).write_text(widened(file.read_text()))
    counts: collections.Counter[str] = collections.Counter()
    for out, target in fuzz([FOLDER / file.name for file in files]):
        paths = {out / found["file"]: found for found in target["findings"]}
        giant = {
            path: found
            for path, found in paths.items()
            if '"giant": true' in path.read_text() or found["kind"] == "invalid-launch"
        }
        sampled = target.get("giant", {})
        outcome = (
            "a finding"
            if giant
            else "values judged"
            if sampled.get("judged")
            else "accesses checked"
            if sampled.get("cases")
            else "not sampled"
        )
        counts[outcome] += 1
        print(
            f"{outcome:17}{target['name']}  {sampled.get('largest_bytes', 0) / 2**30:.1f} "
            f"GiB  {'; '.join(sampled.get('left_out', []))}"
        )
        for path, found in giant.items():
            kind = found["kind"]
            if "32 bits" in found.get("hint", ""):
                kind = replay_widened(FOLDER / f"{target['name']}.toml", path, found)
            counts[kind] += 1
            print(
                f"  {kind}: {found['summary']}; {found['dims']}; {found.get('hint', '')}",
                flush=True,
            )
    print(dict(counts))
    return int("STAYS when widened" in counts)


if __name__ == "__main__":
    sys.exit(main())
