"""Finds the primitive at fault among those that one step runs."""

import functools
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ..wire import Head

Tags = Mapping[str, object]


class Call(NamedTuple):
    """A primitive, with the tags on its floating-point inputs and on its result. Each value has a
    mapping of its own, and is known by that mapping's identity."""

    name: str
    inputs: Sequence[Tags]
    result: Tags


def at_fault(trail: Sequence[Call], result: Tags, tag: str) -> Call | None:
    """The first on the way to `result` that dropped a tag, or spread one that is still there."""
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
    """As the core takes it."""

    def one(value: object) -> Head:
        low, high = value if isinstance(value, tuple) and len(value) == 2 else (0, 0)
        return {"text": str(value), "low": float(low), "high": float(high)}

    listed = {name: one(value) for name, value in tags.items()}
    return {"tags": listed, "blame": blame or {}, "quantizes": quantizes}
