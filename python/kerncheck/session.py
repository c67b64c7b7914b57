"""`check` and `judge`, which run the C++ core in the caller's process."""

import atexit
import contextlib
import copy
import importlib
import json
import math
import os
import re
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kerncheck_guest import control

from . import callers, examples, functions, notation, wire
from .arrays import Array, dtype_name, to_numpy
from .functions import Function
from .pairs import Pair
from .server import Server
from .standalone.calls import taking_tensors
from .virtual.case import holding


@dataclass(frozen=True)
class Report:
    """The result of `check` or `judge`. `text` is what the command would print, and `details` is
    the target's entry in report.json."""

    text: str
    details: dict[str, Any]
    inputs: dict[str, Array]  # Those of the finding, shrunk, but for giant ones.

    @property
    def verdict(self) -> str:
        return str(self.details["verdict"])

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class Replay:
    """What replay.py asks of the next `check`."""

    caller: dict[str, Any]
    folder: str  # It holds the saved finding, and takes the report.
    emits: bool


replaying: Replay | None = None


class CheckFailed(AssertionError):
    """Raised unless a check passes: the kernel, or both it and its reference, are wrong. The
    `report` attribute has the details."""

    def __init__(self, report: Report, finding: str = ""):
        super().__init__(report)
        self.report = report
        self._finding = finding

    def tell_run(self) -> None:
        """Under `kerncheck run`, puts the finding or the doubt in the run's own reports."""
        if control.is_active() and self._finding:
            control.pass_on(self._finding)
        elif control.is_active() and self.report.verdict != "fail":
            control.doubt(f"the check of {self.report.details['name']} was inconclusive")


@atexit.register
def _tell_run_of_uncaught_failure() -> None:
    if (
        isinstance(error := getattr(sys, "last_value", None), CheckFailed)
        and "pytest" not in sys.modules
    ):
        error.tell_run()


class Inconclusive(CheckFailed):
    """Raised when a check found no fault but could not show that the kernel is right, as when no
    case ran or even zeros would have passed."""


def _core() -> Any:
    # The worker imports this package under interpreters that have no build of it.
    return importlib.import_module("kerncheck._core")


def _dtype(given: Any) -> str:
    return str(_core().dtype_name(given if isinstance(given, str) else dtype_name(given)))


@contextlib.contextmanager
def _progress_line(name: str) -> Iterator[Callable[[str], None]]:
    """Gives a function that shows progress in one line, if standard error is a terminal."""
    is_terminal = sys.stderr is not None and sys.stderr.isatty()

    def show(text: str) -> None:
        if is_terminal:
            print(
                f"\r{name + '  ' + text if text else ''}\033[K", end="", file=sys.stderr, flush=True
            )

    try:
        yield show
    finally:
        show("")


def _conclude(answer: tuple[str, str, list[dict[str, Any]], str]) -> Report:
    __tracebackhide__ = True
    text, details, findings, saved = answer
    inputs = {n: wire.inflate(*a).copy() for n, a in findings[0].items()} if findings else {}
    report = Report(text.rstrip(), json.loads(details)["targets"][0], inputs)
    if report.verdict != "pass":
        raise (CheckFailed if report.verdict == "fail" else Inconclusive)(report, saved)
    # Nobody reads the report of a test that passes.
    for note in report.details["notes"]:
        if re.search("rerun in float64|is lossy|unjudged|pin-inert|saturates", note):
            warnings.warn(f"kerncheck: {note}", stacklevel=3)
    return report


def check(
    candidate: Function,
    reference: Function | None = None,
    *,
    shapes: notation.Shapes | None = None,
    like: Any = None,
    kwargs: Mapping[str, Any] | None = None,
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
    grad: bool = False,
    time: float | None = None,
) -> Report:
    """Runs `candidate` on every regime, and raises an AssertionError unless it is right.

    The exact result comes from `spec`, or else from tracing `reference`. A mistake in the
    arguments raises ValueError. docs/python.md describes each of them.
    """
    __tracebackhide__ = True
    caller = replaying.caller if replaying else callers.next_caller()
    if reference is None and not spec:
        raise ValueError("give a reference, a spec or both")
    if not callable(candidate) or not (reference is None or callable(reference)):
        raise ValueError("the candidate and the reference must be functions")
    if regimes is not None and not regimes:
        raise ValueError("regimes is empty, so nothing would be checked")
    if time is not None and not 0 < time < math.inf:
        raise ValueError(f"time is a number of seconds above zero, not {time!r}")
    if (shapes is None) == (like is None):
        raise ValueError("give either shapes or like")
    if device == "virtual" and not control.is_active():
        raise ValueError(
            "the virtual GPU needs `kerncheck run` or `pytest --kerncheck` around this process"
        )
    if device not in ("cpu", "gpu", "cuda", "virtual"):
        raise ValueError(f"device is 'cpu' or 'gpu', not {device!r}")
    dtypes: Any = (
        [_dtype(d) for d in (dtype if isinstance(dtype, list | tuple) else [dtype])]
        if not isinstance(dtype, Mapping)
        else {n: _dtype(d) for n, d in dtype.items()}
    )
    on_gpu = device != "cpu"
    name = functions.name_of(candidate)
    if on_gpu and functions.has_weights_on_cpu(candidate):
        candidate = copy.deepcopy(candidate)  # The caller's module stays where it is.
    example = None if like is None else examples.Example(like, kwargs or {}, reference or candidate)
    candidate = taking_tensors(candidate, like, kwargs)
    reference = None if reference is None else taking_tensors(reference, like, kwargs)
    named = {":candidate": candidate} | ({":reference": reference} if reference is not None else {})
    pair = Pair(
        (":candidate", candidate),
        None if reference is None else (":reference", reference),
        spec,
        [] if shapes is None else shapes,
        dtypes,
        dims or {},
        arrays,
        strides,
        tensors or {},
        "gpu" if on_gpu else "cpu",
        "torch" if "torch." in str(dtype) else "jax" if "jax." in str(dtype) else "",
        grad,
    )
    chosen = [regimes] if isinstance(regimes, str) else list(regimes or [])
    held = holding() if control.is_active() else contextlib.nullcontext()
    with warnings.catch_warnings(), _progress_line(name) as show_progress, held:
        warnings.simplefilter("ignore")
        try:
            if example:
                example.fill_in(pair)
            answer = _core().check(
                pair.target_file(),
                name,
                Server(named, functions.calling_site()).handle,
                contract,
                on_gpu,
                memory,
                tier,
                chosen,
                runs,
                time,
                seed,
                show_progress,
                json.dumps(caller) if caller else "",
                replaying.folder if replaying else "",
                bool(replaying and replaying.emits),
            )
        except ValueError as error:
            # The lines that it cites are those of a target file that the caller never sees.
            raise ValueError(re.sub(rf"\b{name}:\d+: ", "", str(error))) from error.__cause__
    return _conclude(answer)


def check_tags(model: Any, inputs: Any = None, *, reference: Any = None) -> Report:
    """Runs a quantized model on example inputs, and raises as `check` does if a tag was lost or is
    untrue, or if a layer's error is far above what its step sizes predict.

    `model` is an ONNX model or its path, a PT2E or torchao module, or a Flax module from Qwix.
    `reference` is the float model. docs/tags.md describes the rest.
    """
    __tracebackhide__ = True
    name = Path(model).stem if isinstance(model, str | os.PathLike) else type(model).__name__
    server = Server({":model": lambda: (model, inputs, reference)})
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        answer = _core().check_tags(name, server.handle)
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
