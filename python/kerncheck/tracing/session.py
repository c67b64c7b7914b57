"""What one call of `trace` takes, gives and remembers."""

from collections.abc import Iterable
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from kerncheck.arrays import Array


@dataclass(frozen=True)
class Input:
    name: str
    shape: tuple[int, ...]
    dtype: str


@dataclass(frozen=True)
class Trace:
    spec: str
    constants: dict[str, Array]
    outputs: list[Input]
    dropped_casts: list[str]


Argument = Input | int | float | bool


@dataclass
class Session:
    values: dict[Any, Any] = field(default_factory=dict)
    refusals: list["Untraceable"] = field(default_factory=list)
    tolerance: float = 2.0**-23  # How close a written constant must be to the one it stands for.

    def expect(self, dtypes: Iterable[str]) -> None:
        if "f64" in dtypes:
            self.tolerance = 2.0**-50


SESSION: ContextVar[Session] = ContextVar("session")


class Untraceable(Exception):
    """The function has no spec that is certain to mean the same."""

    def __init__(self, message: str) -> None:
        super().__init__(message)
        # A function that catches this goes on down a path that real arrays would not take.
        if session := SESSION.get(None):
            session.refusals.append(self)


def unsupported(what: str) -> Untraceable:
    return Untraceable(f"The reference uses {what}, which a spec cannot express.")


def reads_data(*_args: Any, **_options: Any) -> Any:
    raise Untraceable("The reference turns a tensor into a plain number or array.")


def listed(results: Any) -> list[Any]:
    return list(results) if isinstance(results, tuple | list) else [results]
