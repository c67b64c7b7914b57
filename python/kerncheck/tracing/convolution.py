"""Convolutions, their transposes and their gradients, all in terms of a spec's `conv`."""

from collections.abc import Sequence
from dataclasses import dataclass

from kerncheck.tracing import ir, movement
from kerncheck.tracing.ir import Shape, Value


@dataclass(frozen=True)
class Convolution:
    """The options of a convolution of [batch, channels, ...] with [out, channels / groups, ...].
    `padding` has a pair of widths for each spatial axis, and a negative width crops."""

    stride: Sequence[int]
    padding: Sequence[Sequence[int]]
    dilation: Sequence[int]
    groups: int

    def __call__(self, x: Value, w: Value, bias: Value | None = None) -> Value:
        crops = [[min(width, 0) for width in pair] for pair in self.padding]
        padding = [[max(width, 0) for width in pair] for pair in self.padding]
        if any(n + min(pair) <= 0 for n, pair in zip(x.shape[2:], crops, strict=True)):
            crops, padding = [list(pair) for pair in self.padding], [[0, 0]] * len(crops)
        x = movement.pad(x, [(0, 0), (0, 0), *crops], ir.constant(0.0))
        sizes = zip(x.shape[2:], self._reach(w.shape), self.stride, padding, strict=True)
        shape = [(n + sum(pair) - reach - 1) // step + 1 for n, reach, step, pair in sizes]
        before, after = (movement.as_tuple(side) for side in zip(*padding, strict=True))
        return ir.node(
            "conv",
            filter(None, (x, w, bias)),
            (x.shape[0], w.shape[0], *shape),
            stride=movement.as_tuple(self.stride),
            padding=before if before == after else before + after,
            dilation=movement.as_tuple(self.dilation),
            groups=int(self.groups),
        )

    def _reach(self, kernel: Shape) -> list[int]:
        return [d * (k - 1) for d, k in zip(self.dilation, kernel[2:], strict=True)]

    def transposed(self, y: Value, w: Value, shape: Shape, bias: Value | None = None) -> Value:
        """Carries a result `y` back to an input of the given shape."""
        y = movement.dilate(y, self.stride, ir.constant(0.0))
        sizes = zip(shape[2:], y.shape[2:], self._reach(w.shape), self.padding, strict=True)
        padding = [(reach - pair[0], n - m + pair[0]) for n, m, reach, pair in sizes]
        w = movement.flip(swap_within_groups(w, self.groups), range(2, w.rank))
        return Convolution([1] * len(padding), padding, self.dilation, self.groups)(y, w, bias)

    def weight_gradient(self, x: Value, dy: Value, shape: Shape) -> Value:
        """The gradient of weights of the given shape: a convolution that sums over the batch."""
        by_batch = Convolution(self.dilation, self.padding, self.stride, self.groups)
        x = movement.swap(swap_within_groups(movement.swap(x, 0, 1), self.groups), 0, 1)
        result = movement.swap(by_batch(x, movement.swap(dy, 0, 1)), 0, 1)
        for axis in range(2, len(shape)):
            result = movement.cut(result, axis, 0, shape[axis])
        return result


def swap_within_groups(x: Value, groups: int) -> Value:
    """Turns [groups * a, b, ...] into [groups * b, a, ...]."""
    a, b, rest = x.shape[0] // groups, x.shape[1], x.shape[2:]
    swapped = movement.swap(ir.reshape(x, (groups, a, b, *rest)), 1, 2)
    return ir.reshape(swapped, (groups * b, a, *rest))
