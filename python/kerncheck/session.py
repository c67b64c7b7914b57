"""`check` and `judge`, which run the C++ core in the caller's process."""

import importlib
import json
import re
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from . import notation, wire
from .arrays import Array, dtype_name, to_numpy
from .functions import Function
from .pairs import Pair
from .server import Server


@dataclass(frozen=True)
class Report:
    """What a check found. `details` is the target's entry in report.json."""

    text: str
    details: dict[str, Any]
    inputs: dict[str, Array]  # Those of the finding, shrunk; empty if there is none.

    @property
    def verdict(self) -> str:
        return str(self.details["verdict"])

    def __str__(self) -> str:
        return self.text


class CheckFailed(AssertionError):
    """The kernel, or both it and its reference, are wrong."""

    def __init__(self, report: Report):
        super().__init__(report)
        self.report = report


class Inconclusive(CheckFailed):
    """Nothing was found, but nothing was shown either."""


def _core() -> Any:
    # The worker imports this package under interpreters that have no build of it.
    return importlib.import_module("kerncheck._core")


def _dtype(given: Any) -> str:
    return str(_core().dtype_name(given if isinstance(given, str) else dtype_name(given)))


def _conclude(answer: tuple[str, str, list[dict[str, Any]]]) -> Report:
    __tracebackhide__ = True
    text, details, findings = answer
    inputs = {n: wire.inflate(*a).copy() for n, a in findings[0].items()} if findings else {}
    report = Report(text.rstrip(), json.loads(details)["targets"][0], inputs)
    if report.verdict != "pass":
        raise (CheckFailed if report.verdict == "fail" else Inconclusive)(report)
    # Nobody reads the report of a test that passes.
    for note in report.details["notes"]:
        if re.search("rerun in float64|is lossy|unjudged|pin-inert", note):
            warnings.warn(f"kerncheck: {note}", stacklevel=3)
    return report


def check(
    candidate: Function,
    reference: Function | None = None,
    *,
    shapes: notation.Shapes,
    dtype: Any = "f32",
    spec: str = "",
    dims: Mapping[str, Any] | None = None,
    tensors: Mapping[str, Mapping[str, Any]] | None = None,
    strides: str = "",
    contract: str = "",
    arrays: str = "",
    device: str = "cpu",
    tier: str = "presubmit",
    regimes: Sequence[str] | None = None,
    runs: int | None = None,
    seed: int = 0,
    memory: int | None = None,
) -> Report:
    """Runs `candidate` on every regime, and raises an AssertionError unless it is right.

    The exact result comes from `spec`, or else from tracing `reference`. A mistake in the
    arguments raises ValueError. docs/python.md describes each of them.
    """
    __tracebackhide__ = True
    if reference is None and not spec:
        raise ValueError("give a reference, a spec or both")
    if not callable(candidate) or not (reference is None or callable(reference)):
        raise ValueError("the candidate and the reference must be functions")
    if regimes is not None and not regimes:
        raise ValueError("regimes is empty, so nothing would be checked")
    if device not in ("cpu", "gpu", "cuda"):
        raise ValueError(f"device is 'cpu' or 'gpu', not {device!r}")
    dtypes: Any = (
        [_dtype(d) for d in (dtype if isinstance(dtype, list | tuple) else [dtype])]
        if not isinstance(dtype, Mapping)
        else {n: _dtype(d) for n, d in dtype.items()}
    )
    named = {":candidate": candidate} | ({":reference": reference} if reference is not None else {})
    on_gpu = device != "cpu"
    pair = Pair(
        (":candidate", candidate),
        None if reference is None else (":reference", reference),
        spec,
        shapes,
        dtypes,
        dims or {},
        arrays,
        strides,
        tensors or {},
        "gpu" if on_gpu else "cpu",
        "torch" if "torch." in str(dtype) else "jax" if "jax." in str(dtype) else "",
    )
    name = re.sub(r"\W", "", getattr(candidate, "__name__", "candidate"))
    chosen = [regimes] if isinstance(regimes, str) else list(regimes or [])
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            answer = _core().check(
                pair.target_file(),
                name,
                Server(named).handle,
                contract,
                on_gpu,
                memory,
                tier,
                chosen,
                runs,
                seed,
            )
        except ValueError as error:
            # The lines that it cites are those of a target file that the caller never sees.
            raise ValueError(re.sub(rf"\b{name}:\d+: ", "", str(error))) from error.__cause__
    return _conclude(answer)


def judge(
    spec: str | Function,
    inputs: Mapping[str, Any],
    outputs: Mapping[str, Any],
    *,
    contract: str = "",
    memory: int | None = None,
) -> Report:
    """Judges finished arrays by a spec or a reference, and raises as `check` does."""
    __tracebackhide__ = True
    given, got = (
        {name: wire.flatten(to_numpy(array)) for name, array in arrays.items()}
        for arrays in (inputs, outputs)
    )
    tables: dict[str, Any] = {
        "tensors": {
            name: {"dtype": dtype, "shape": shape}
            for name, (dtype, shape, _) in (given | got).items()
        }
    }
    if isinstance(spec, str):
        top, named = {"spec": notation.as_statements(spec, next(iter(outputs), "out"))}, {}
        for name in set(got) - set(notation.spec_names(top["spec"])[1]):
            raise ValueError(f"the spec does not assign the output {name}")
    else:
        top, named = {}, {":reference": spec}
        tables["reference"] = {"function": ":reference", "args": list(inputs)}
    target = notation.document(top, tables)
    return _conclude(_core().judge(target, Server(named).handle, contract, memory, given, got))
