"""python -m bench.opinfo [OP...] checks PyTorch's ops against themselves, and prints the counts."""

import argparse
import json
import warnings
from fnmatch import fnmatchcase
from pathlib import Path

from .samples import operators
from .survey import Record, Survey, summary


def _read(path: Path) -> dict[str, Record]:
    records = map(json.loads, path.read_text().splitlines()) if path.exists() else ()
    return {record["op"]: record for record in records}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.opinfo", description=__doc__)
    parser.add_argument("ops", nargs="*", default=["*"], help="names, or patterns such as 'nn.*'")
    parser.add_argument(
        "--out",
        type=Path,
        default=Path("build/opinfo.jsonl"),
        help="gets one line of JSON for each op; an op that it already has is skipped",
    )
    parser.add_argument("--shard", type=int, nargs=2, default=(0, 1), metavar=("INDEX", "COUNT"))
    parser.add_argument("--samples", type=int, default=Survey.samples, help="of each op")
    parser.add_argument("--runs", type=int, help="cases in each check; the quick tier's by default")
    parser.add_argument("--trace-only", action="store_true", help="check nothing")
    options = parser.parse_args()
    index, count = options.shard
    if not 0 <= index < count:
        parser.error("a shard's index must be from 0 up to one less than the count")
    ops = operators()
    for pattern in options.ops:
        if not any(fnmatchcase(name, pattern) for name in ops):
            parser.error(f"no op that takes float32 matches '{pattern}'")
    names = [name for name in ops if any(fnmatchcase(name, pattern) for pattern in options.ops)]

    warnings.simplefilter("ignore")
    survey = Survey(options.samples, options.runs, options.trace_only)
    options.out.parent.mkdir(parents=True, exist_ok=True)
    done = _read(options.out)
    for name in names[index::count]:
        if name not in done:
            line = json.dumps(survey.record(name, ops[name]))
            with options.out.open("a") as file:
                file.write(line + "\n")
    print(
        "\n".join(summary([record for name, record in _read(options.out).items() if name in names]))
    )


if __name__ == "__main__":
    main()
