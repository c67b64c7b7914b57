"""Finds the primitive at fault among those that one step runs."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ..wire import Head

Tags = Mapping[str, object]


class Call(NamedTuple):
    """A primitive, with the tags on its floating-point inputs and on its result."""

    name: str
    inputs: Sequence[Tags]
    result: Tags


def at_fault(trail: Sequence[Call], tag: str, is_there: bool) -> Call | None:
    """The first that dropped a tag, or for one that is there the first that spread it."""
    touching = [call for call in trail if any(tag in tags for tags in call.inputs)]
    if not is_there:
        return next((call for call in touching if tag not in call.result), None)
    keeping = [call for call in touching if tag in call.result]
    mixing = [call for call in keeping if any(t.get(tag) != call.result[tag] for t in call.inputs)]
    return next(iter(mixing + keeping[::-1]), None)


def tagging(tags: Tags, blame: Mapping[str, str] | None = None, quantizes: bool = False) -> Head:
    """As the core takes it."""

    def one(value: object) -> Head:
        low, high = value if isinstance(value, tuple) and len(value) == 2 else (0, 0)
        return {"text": str(value), "low": float(low), "high": float(high)}

    listed = {name: one(value) for name, value in tags.items()}
    return {"tags": listed, "blame": blame or {}, "quantizes": quantizes}
