"""Checks the samples of one op, and sums up the records of many ops."""

import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch

import kerncheck
from kerncheck import tracing

from .samples import Sample, samples

Record = dict[str, Any]

PARTS = ("forward", "gradients")
VERDICTS = ("pass", "fail", "inconclusive", "refused", "traced", "untraced")
_MOST_RESULTS = 256


@dataclass(frozen=True)
class Survey:
    """How many samples of each op are tried, and how many cases each check may run. With
    `trace_only`, nothing is checked, and the best verdict is "traced"."""

    samples: int = 2
    runs: int | None = None
    trace_only: bool = False

    def record(self, name: str, op: Any) -> Record:
        """A part is None if no sample applies, as for an op with no input or with no gradient."""
        start, chosen = time.process_time(), samples(op, self.samples)
        record = {"op": name, "forward": self._part(chosen), "gradients": None}
        if record["forward"] and record["forward"]["verdict"] != "untraced":
            differentiated = [sample.with_gradients() for sample in chosen]
            record["gradients"] = self._part([sample for sample in differentiated if sample])
        return record | {"seconds": round(time.process_time() - start, 2)}

    def _part(self, chosen: Sequence[Sample]) -> Any:
        """An op passes if every sample does, and an error is caught if any sample shows it."""
        if not chosen:
            return None
        for sample in chosen:
            if reason := _untraceable(sample):
                return {"verdict": "untraced", "why": reason, "sample": sample.text}
        if self.trace_only:
            return {"verdict": "traced"}
        for sample in chosen:
            verdict, text = self._check(sample, sample)
            if verdict != "pass":
                return {"verdict": verdict, "why": text, "sample": sample.text}
        faulty = [(off, sample) for sample in chosen if (off := sample.one_percent_off())]
        caught = any(self._check(*pair)[0] == "fail" for pair in faulty)
        return {"verdict": "pass", "one_percent_off_fails": caught if faulty else None}

    def _check(self, candidate: Sample, reference: Sample) -> tuple[str, str]:
        try:
            report = kerncheck.check(
                candidate.function,
                reference.function,
                shapes=reference.shapes,
                dtype=reference.dtypes,
                arrays="torch",
                tier="quick",
                runs=self.runs,
            )
        except kerncheck.CheckFailed as error:
            report = error.report
        except ValueError as error:
            return "refused", str(error)
        traced = report.details["oracle"] == "traced" or report.verdict != "pass"
        return report.verdict if traced else "untraced", report.text


def _untraceable(sample: Sample) -> str:
    pairs = zip(sample.shapes.items(), sample.dtypes, strict=True)
    inputs = [tracing.Input(name, shape, dtype) for (name, shape), dtype in pairs]
    try:
        tracing.trace(sample.function, "torch", inputs, [f"y{i}" for i in range(_MOST_RESULTS)])
    except tracing.Untraceable as reason:
        return str(reason)
    return ""


def summary(records: Sequence[Record]) -> Iterator[str]:
    """A table of counts in Markdown, and then each op that did not do as it should."""
    yield f"{len(records)} ops of PyTorch {torch.__version__}\n"
    yield f"| Part | {' | '.join(VERDICTS)} | 1% off fails |"
    yield "|---" * (len(VERDICTS) + 2) + "|"
    parts = {part: {r["op"]: r[part] for r in records if r[part]} for part in PARTS}
    for part, results in parts.items():
        counts = Counter(result["verdict"] for result in results.values())
        caught = Counter(result.get("one_percent_off_fails") for result in results.values())
        cells = " | ".join(str(counts[verdict]) for verdict in VERDICTS)
        yield f"| {part} | {cells} | {caught[True]} of {caught[True] + caught[False]} |"
    yield ""
    for part, results in parts.items():
        for name, result in results.items():
            if result["verdict"] in ("fail", "inconclusive", "refused"):
                yield f"{name}, {part}: {result['why'].splitlines()[0]}"
            elif result.get("one_percent_off_fails") is False:
                yield f"{name}, {part}: a result that is 1% off passes"
