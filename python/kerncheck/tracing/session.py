"""The arguments, the result, the state and the error of one call of `trace`."""

from collections.abc import Iterable
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from kerncheck.arrays import Array


@dataclass(frozen=True)
class Input:
    """The name, shape and dtype of a tensor that a traced function takes or returns."""

    name: str
    shape: tuple[int, ...]
    dtype: str


@dataclass(frozen=True)
class Trace:
    """The result of tracing: the text of a spec, the constant tensors that the spec names, its
    outputs, and the dtypes of any lossy casts that were left out of it."""

    spec: str
    constants: dict[str, Array]
    outputs: list[Input]
    dropped_casts: list[str]


Argument = Input | int | float | bool
MOST_GIANT_CONSTANTS = 1 << 24


@dataclass
class Session:
    """The state of one call of `trace`. `values` holds each distinct expression once, and
    `refusals` each Untraceable that was raised, even if the traced function caught it."""

    values: dict[Any, Any] = field(default_factory=dict)
    refusals: list["Untraceable"] = field(default_factory=list)
    tolerance: float = 2.0**-23  # How close a written constant must be to the one it stands for.

    is_giant: bool = False  # Constants of the inputs' sizes would not fit in memory.

    def expect(self, dtypes: Iterable[str]) -> None:
        if "f64" in dtypes:
            self.tolerance = 2.0**-50


SESSION: ContextVar[Session] = ContextVar("session")


class Untraceable(Exception):
    """Raised when a function cannot be turned into a spec that is certain to mean the same."""

    def __init__(self, message: str) -> None:
        super().__init__(message)
        # A function that catches this goes on down a path that real arrays would not take.
        if session := SESSION.get(None):
            session.refusals.append(self)


class Unsupported(Untraceable):
    """Raised for an op, or a form of an op, that no rule covers. `what` names the op."""

    def __init__(self, what: str) -> None:
        super().__init__(f"The reference uses {what}, which a spec cannot express.")
        self.what = what

    def withdraw(self) -> None:
        """Lets the trace go on, when the tracer has another way to express the op."""
        SESSION.get().refusals.remove(self)


def unsupported(what: str) -> Unsupported:
    return Unsupported(what)


def reads_data(*_args: Any, **_options: Any) -> Any:
    raise Untraceable("The reference turns a tensor into a plain number or array.")


def listed(results: Any) -> list[Any]:
    return list(results) if isinstance(results, tuple | list) else [results]
