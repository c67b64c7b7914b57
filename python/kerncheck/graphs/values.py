"""Runs a graph for its values. It is compiled once for all of its inputs."""

import re
from abc import abstractmethod
from typing import Any

import numpy as np

from .. import wire
from ..arrays import Array, numpy_dtype, to_numpy
from ..wire import Head
from . import literals
from .adapter import Adapter, Namespace, refusal, verdict
from .program import Program, Step, names, write


class ValueAdapter(Adapter):
    inputs_per_graph = 8
    no_kernel = ""  # Matches the error for a dtype that an op is not built for.
    probes_compiled = False  # Even one op runs only once it is compiled.

    def __init__(self) -> None:
        self._built: tuple[object, Namespace] = (None, {})
        self._kernels: dict[tuple[str, ...], bool] = {}

    @abstractmethod
    def prelude(self, steps: list[Step], mode: str) -> str:
        """Imports and settings."""

    @abstractmethod
    def compiler(self, mode: str) -> str:
        """What makes a function of a function, or nothing where ops run at once."""

    @abstractmethod
    def tensor(self, step: Step, values: Array) -> Any: ...

    @abstractmethod
    def literal(self, step: Step, values: Array) -> str:
        """Statements that make the same."""

    def before_build(self) -> None:
        """Drops what earlier graphs have left behind."""

    def results(self, program: Program) -> list[Step]:
        """What `f` returns."""
        return program.results

    def at_fault(self, program: Program, evidence: Head) -> Step:
        """The one of the results that a finding is about."""
        return program.steps[evidence["step"]]

    def remarks(self, program: Program, namespace: Namespace) -> Head:
        return {}

    def has_kernel(self, step: Step, spelling: str) -> bool:
        if not self.no_kernel:
            return True
        text = write(self.spellings[step.op][spelling], step)
        key = (*re.findall(r"[A-Za-z_]{2,}", text), *(x.dtype for x in (step, *step.inputs)))
        # An op on nothing may return before it looks for its kernel.
        if key not in self._kernels and all(x.elements for x in (step, *step.inputs)):
            ones = {
                str(x): self.tensor(x, np.ones(x.shape, numpy_dtype(x.dtype))) for x in step.inputs
            }
            plainest = self.modes[0]["name"]
            wrap = self.compiler(plainest) if self.probes_compiled else ""
            call = f"{wrap}(lambda {', '.join(ones)}: [{text}])({', '.join(ones)})"
            try:
                exec(f"{self.prelude([step], plainest)}\n{call}", ones)
                self._kernels[key] = True
            except Exception as error:
                self._kernels[key] = not re.search(self.no_kernel, str(error))
        return self._kernels.get(key, True)

    def function(self, program: Program) -> str:
        """Defines `f`, which takes the inputs and returns a list of the results."""
        wrap, body, steps = self.compiler(program.mode), self.lines(program), []
        if wrap and program.stepwise and len(program.ops) > 1:
            body = []
            for step in program.ops:
                given = names([x for x in step.inputs if x.leaf != "constant"])
                steps.append(f"make_{step} = {wrap}(lambda {given}: [{self.expression(step)}])\n")
                body.append(f"[{step}] = make_{step}({given})")
            wrap = ""
        lines = [
            f"def f({names(program.leaves('input'))}):",
            *body,
            f"return [{names(program.results)}]",
        ]
        return "".join(steps) + (f"@{wrap}\n" if wrap else "") + "\n    ".join(lines)

    def run(self, program: Program) -> bytes:
        source = "\n".join(
            [
                self.prelude(program.steps, program.mode),
                *self.helpers(program),
                self.function(program),
            ]
        )
        constants, inputs = program.leaves("constant"), program.leaves("input")
        key = (
            source,
            [(c.dtype, c.shape, _values(c).tobytes()) for c in constants],
            [(x.dtype, x.shape, x.layout[1]) for x in inputs],
        )
        try:
            if key != self._built[0]:
                self._built = None, {}
                self.before_build()
                namespace: Namespace = {}
                exec(source, namespace)
                namespace |= {str(c): self.tensor(c, _values(c)) for c in constants}
                self._built = key, namespace
            namespace = self._built[1]
            results = self.call(namespace, [self.tensor(x, _values(x)) for x in inputs])
            outputs = {
                str(s): to_numpy(r) for s, r in zip(self.results(program), results, strict=True)
            }
        except Exception as error:
            return refusal(error)
        return wire.pack(self.remarks(program, namespace), outputs)

    def call(self, namespace: Namespace, inputs: list[Any]) -> Any:
        return namespace["f"](*inputs)

    def demonstration(self, program: Program, evidence: Head, data: memoryview) -> list[str]:
        leaves = "\n".join(self.literal(x, _values(x)) for x in program.steps if x.leaf)
        call = f"f({names(program.leaves('input'))})"
        start = [
            self.prelude(program.steps, program.mode),
            *self.helpers(program),
            leaves,
            self.function(program),
        ]
        if evidence["kind"] == "crash":
            return [*start, f"print({call})"]
        step = self.at_fault(program, evidence)
        result = f"{call}[{list(map(str, self.results(program))).index(str(step))}]"
        if evidence["kind"] == "wrong-shape":
            wanted = repr((step.type, step.shape))
            found = f'y = {result}\ngot = (str(y.dtype).split(".")[-1], tuple(y.shape))'
            return [*start, f"{found}\n{verdict(wanted, 'got', f'got != {wanted}')}"]
        got = f"got = {result}{literals.place(step.shape, evidence['position'])}.item()"
        expected, is_wrong = _check(evidence, data)
        if evidence["intermittent"]:
            got = f"for _ in range(20_000):  # Most runs are right.\n    {got}\n"
            got += f"    if {is_wrong}:\n        break"
        return [*start, f"{got}\n{verdict(expected, 'got', is_wrong)}"]


def _values(leaf: Step) -> Array:
    assert leaf.values is not None
    return leaf.values


def _check(evidence: Head, data: memoryview) -> tuple[str, str]:
    """What to print as expected, and the condition for `got` to be wrong."""
    if (wrong := wire.contents(evidence["wrong"], data)) is not None:
        seen = repr(str(wrong.item()))
        return f"'anything but', {seen}", f"str(got) == {seen}"
    low, high = (literals.number(np.float64(evidence[end])) for end in ("low", "high"))
    if low == "np.nan":
        return low, "got == got"
    expected = low if low == high else f"{low}, 'to', {high}"
    holds = f"got == {low}" if low == high else f"{low} <= got <= {high}"
    if evidence["nan"]:
        expected, holds = f"{expected}, 'or nan'", f"{holds} or got != got"
    return expected, f"not ({holds})"
