"""Traces writes in place, such as `x[0] = 1`, for NumPy and PyTorch."""

from collections.abc import Callable
from weakref import WeakSet

from kerncheck.tracing.ir import Value
from kerncheck.tracing.session import Untraceable

WriteBack = Callable[[Value, Value], Value]


class Cell:
    """Holds the current value of one traced array, which a write in place replaces.

    A write also updates the arrays that this one is a slice of. Any other array that may share its
    memory becomes unreadable, which is safe whether that array was a view or a copy. The parts of
    one split do not overlap, so a write to one leaves the others as they are.
    """

    def __init__(
        self, value: Value, base: "Cell | None" = None, write_back: WriteBack | None = None
    ) -> None:
        self._value: Value | None = value
        self._base = base
        self._write_back = write_back
        self.sharers: WeakSet[Cell] = base.sharers if base else WeakSet()
        self.sharers.add(self)
        self.writable: bool = base.writable if base else True
        self._holds_inputs: bool = base._holds_inputs if base else False
        # For each split that this array comes from, which of the parts it lies in.
        self.parts: dict[object, int] = dict(base.parts) if base else {}

    def read(self) -> Value:
        if self._value is None:
            raise Untraceable("The reference reads a tensor after writing to a view of it.")
        return self._value

    def holds_inputs(self) -> bool:
        """Whether something that depends on an input was written to this memory."""
        return self._holds_inputs

    def write(self, value: Value | None, from_inputs: bool = True) -> None:
        """Replaces the array's value. None stands for a value that is not known."""
        if not self.writable:
            raise Untraceable("The reference writes into an array that is not traced.")
        written = {self: value} if value else {}
        cell = self
        while value and cell._base and cell._write_back and cell._base._value:
            written[cell._base] = cell._write_back(cell._base._value, written[cell])
            cell = cell._base
        for sharer in self.sharers:
            if any(sharer.parts.get(split, part) != part for split, part in self.parts.items()):
                continue
            sharer._value = written.get(sharer)
            sharer._holds_inputs |= from_inputs
