# mypy: disable-error-code="untyped-decorator"
import triton
import triton.language as tl


@triton.jit
def add(c: tl.tensor, a: tl.tensor, b: tl.tensor, n: tl.tensor, BLOCK: tl.constexpr) -> None:
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(c + at, tl.load(a + at, at < n) + tl.load(b + at, at < n), at < n)


@triton.jit
def softmax(y: tl.tensor, x: tl.tensor, cols: tl.tensor, BLOCK: tl.constexpr) -> None:
    col = tl.arange(0, BLOCK)
    at = tl.program_id(0) * cols + col
    row = tl.load(x + at, col < cols, -float("inf"))
    weights = tl.exp(row - tl.max(row, 0))
    tl.store(y + at, weights / tl.sum(weights, 0), col < cols)
