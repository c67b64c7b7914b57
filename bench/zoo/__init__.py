"""Correct and faulty NumPy kernels (model-labelled) on which judges of numerics are scored.

A kernel is correct if it keeps the `standard` contract, or a cast that its spec states, on every
input that its problem allows. A faulty one makes a single mistake.
"""

from . import dequantizers, elementwise, indexing, norms, quantizers, softmax, sums
from .model import Kernel, Problem

KERNELS: list[Kernel] = [
    *sums.KERNELS,
    *softmax.KERNELS,
    *norms.KERNELS,
    *elementwise.KERNELS,
    *indexing.KERNELS,
    *quantizers.KERNELS,
    *dequantizers.KERNELS,
]

__all__ = ["KERNELS", "Kernel", "Problem"]
