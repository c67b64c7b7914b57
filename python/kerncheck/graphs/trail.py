"""Finds which primitive lost a tag or made it untrue. A step of a graph may run several of a
framework's primitives, and the list of those calls is the step's trail."""

import functools
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ..wire import Head

Tags = Mapping[str, object]


class Call(NamedTuple):
    """One call of a primitive, with the tags on its floating-point inputs and on its result. Each
    value has its own mapping of tags, so the mapping's identity tells values apart."""

    name: str
    inputs: Sequence[Tags]
    result: Tags


def at_fault(trail: Sequence[Call], result: Tags, tag: str) -> Call | None:
    """The first call on the way to `result` that dropped the tag, or, if `result` still has the
    tag, that spread it to values which lacked it."""
    # A primitive with nothing to do hands back its operand.
    makers = {id(c.result): c for c in trail if id(c.result) not in map(id, c.inputs)}
    is_there = tag in result

    @functools.cache
    def search(value: int) -> Call | None:
        call = makers.get(value)
        if not call:
            return None
        alike = [tags for tags in call.inputs if (tag in tags) == is_there]
        earlier = next(filter(None, map(search, map(id, alike))), None)
        had = [tags[tag] for tags in call.inputs if tag in tags]
        spreads = had.count(result.get(tag)) < len(call.inputs)
        return earlier or (call if had and (spreads or not is_there) else None)

    return search(id(result)) or (makers.get(id(result)) if is_there else None)


def tagging(tags: Tags, blame: Mapping[str, str] | None = None, quantizes: bool = False) -> Head:
    """One step's tags, in the form that the C++ core reads."""

    def one(value: object) -> Head:
        low, high = value if isinstance(value, tuple) and len(value) == 2 else (0, 0)
        return {"text": str(value), "low": float(low), "high": float(high)}

    listed = {name: one(value) for name, value in tags.items()}
    return {"tags": listed, "blame": blame or {}, "quantizes": quantizes}
