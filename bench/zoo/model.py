"""What a problem and a labelled kernel are."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Result: TypeAlias = Array | tuple[Array, ...]
Shape: TypeAlias = tuple[int | str, ...]

FLOATS: dict[str, Any] = {
    "f32": np.float32,
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "f8e4m3fn": ml_dtypes.float8_e4m3fn,
    "f8e5m2": ml_dtypes.float8_e5m2,
    "f4e2m1": ml_dtypes.float4_e2m1fn,
}
DTYPES: dict[str, Any] = FLOATS | {
    "i32": np.int32,
    "i8": np.int8,
    "u8": np.uint8,
    "i4": ml_dtypes.int4,
    "bool": np.bool_,
}


@dataclass(frozen=True, eq=False)
class Problem:
    """A computation, and the inputs on which its kernels must be right."""

    spec: str
    shapes: dict[str, Shape]  # In argument order.
    dims: dict[str, tuple[int, int]]
    dtype: dict[str, str]
    outputs: tuple[str, ...]  # Their dtypes, in the order returned.
    size: dict[str, int]  # The one typical size at which the peers run.
    reference: Callable[..., Any]  # Computes in the precision of its arguments.
    tensors: dict[str, dict[str, Any]] = field(default_factory=dict)
    # The peers cannot read a spec, so the remaining fields tell them what it implies.
    indices: dict[str, str] = field(default_factory=dict)  # The dimension that each one indexes.
    scales: dict[str, float] = field(default_factory=dict)  # A typical value of each.
    free_ties: bool = False  # Equal elements or repeated indices leave several right answers.

    def shape(self, name: str, size: dict[str, int] | None = None) -> tuple[int, ...]:
        """The shape of an input, at the typical size by default."""
        return tuple((size or self.size)[d] if isinstance(d, str) else d for d in self.shapes[name])

    def evaluate(self, body: Callable[..., Any], args: tuple[Array, ...], wide: Any) -> Result:
        """Runs `body` on copies with floats widened to `wide`, and stores its outputs."""
        with np.errstate(all="ignore"):
            result = body(
                *(
                    np.array(x, wide if self.dtype[name] in FLOATS else None, order="C")
                    for name, x in zip(self.shapes, args, strict=True)
                )
            )
            parts = result if isinstance(result, tuple) else (result,)
            stored = tuple(
                np.asarray(part).astype(DTYPES[dtype], order="C")
                for part, dtype in zip(parts, self.outputs, strict=True)
            )
        return stored if len(stored) > 1 else stored[0]


@dataclass(frozen=True, eq=False)
class Kernel:
    """An implementation of a problem. `fault` is its one mistake, or None if it is correct."""

    name: str
    problem: Problem
    function: Callable[..., Result]
    fault: str | None


def kernel(
    name: str, problem: Problem, body: Callable[..., Any], fault: str | None = None, **options: Any
) -> Kernel:
    """A kernel that loads floats as f32, calls `body` with `options`, and rounds once to store."""

    def function(*args: Array) -> Result:
        return problem.evaluate(lambda *loaded: body(*loaded, **options), args, np.float32)

    function.__name__ = function.__qualname__ = name
    return Kernel(name, problem, function, fault)


def row_problem(
    spec: str,
    dtype: str,
    reference: Callable[..., Any],
    *,
    out: str | None = None,
    vectors: str = "",
    matrices: str = "x",
    n: tuple[int, int] = (1, 512),
    **extra: Any,
) -> Problem:
    """A problem on `[m, n]` matrices and then `[n]` vectors, each named by one letter."""
    shapes: dict[str, Shape] = {name: ("m", "n") for name in matrices}
    shapes |= {name: ("n",) for name in vectors}
    dtypes = dict.fromkeys(shapes, dtype)
    dims, size = {"m": (1, 16), "n": n}, {"m": 16, "n": min(256, n[1])}
    return Problem(spec, shapes, dims, dtypes, (out or dtype,), size, reference, **extra)
