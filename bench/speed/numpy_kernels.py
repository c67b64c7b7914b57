"""NumPy's versions of the benchmarks' ops, which serve as kernels and as float64 references."""

from typing import Any

import numpy as np


def matmul(a: Any, b: Any, bias: Any) -> Any:
    return a @ b + bias


def softmax(x: Any) -> Any:
    weights = np.exp(x - x.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


def layernorm(x: Any, gain: Any, bias: Any) -> Any:
    centred = x - x.mean(-1, keepdims=True)
    return centred / np.sqrt((centred * centred).mean(-1, keepdims=True) + 1e-5) * gain + bias
