"""What the rule for an ATen op is given."""

from collections.abc import Callable
from typing import Any

from kerncheck.tracing import casts
from kerncheck.tracing.elementwise import apply
from kerncheck.tracing.ir import Shape, Value
from kerncheck.tracing.torch_tensor import actual_of, mapped


class Call:
    """The arguments of one ATen op, as attributes. One that this overload lacks is None.

    It records which arguments the op's rule has read, so that an option which the rule does not
    know is never ignored in silence. `shapes` has None for a result that was not asked for.
    """

    def __init__(
        self, op: Any, given: dict[str, Any], values: dict[str, Any], shapes: list[Any], dtype: str
    ) -> None:
        self._op = op
        self._given = given
        self._values = values
        self.shapes: list[Shape] = shapes
        self.result_dtype = dtype
        self.read: set[str] = set()

    def __getattr__(self, name: str) -> Any:
        self.read.add(name)
        return self._values.get(name)

    def ignore(self, *names: str) -> None:
        self.read.update(names)

    def dtype_of(self, name: str) -> Any:
        return mapped(lambda x: x if x is None else casts.name_of(x.dtype), self._given[name])

    def rerun(self, replacements: dict[str, Any]) -> Any:
        """The real op's result for other tensors. Any tensor that stays must be a constant."""
        self.read.update(self._given)
        given = (self._given | replacements).values()
        names = list(self._given | replacements)
        named = [p.name for p in self._op._schema.arguments if p.kwarg_only]
        pairs = list(zip(names, mapped(actual_of, list(given)), strict=True))
        return self._op(
            *(x for name, x in pairs if name not in named),
            **{name: x for name, x in pairs if name in named},
        )


Rule = Callable[[Call], Any]


def each(names: str, rule: Rule) -> dict[str, Rule]:
    return dict.fromkeys(names.split(), rule)


def scaled(x: Value, factor: float | None) -> Value:
    return x if factor in (1, None) else apply("mul", x, factor)
