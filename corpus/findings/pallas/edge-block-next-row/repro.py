"""Mosaic GPU stores the padding of a one-row block over the start of the next row."""
# arch: sm_90

import sys
from typing import Any

import jax
import jax.numpy as jnp
from jax.experimental import pallas as pl
from jax.experimental.pallas import mosaic_gpu as plgpu


def fill_first_row(out: Any) -> None:
    def step(_: Any, block: Any) -> None:
        block[...] = jnp.ones(128)

    specs = [plgpu.BlockSpec((None, 128), lambda j: (0, j))]
    plgpu.emit_pipeline(step, grid=(2,), out_specs=specs)(out)


@jax.jit
def run() -> jax.Array:
    out = jax.new_ref(jnp.zeros((2, 192)), memory_space=plgpu.GMEM)
    pl.kernel(fill_first_row, out_type=(), mesh=plgpu.Mesh())(out)
    return out[...]


actual = int(run()[1].sum())
print("expected: 0 elements of the second row change")
print("actual:  ", actual)
sys.exit(int(actual != 0))
