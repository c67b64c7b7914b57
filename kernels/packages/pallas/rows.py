"""A kernel in which each block takes one row through Mosaic GPU's pipeline."""

from typing import Any

import jax
from jax.experimental import pallas as pl
from jax.experimental.pallas import mosaic_gpu as plgpu


@jax.jit  # type: ignore[untyped-decorator]
def double(x: jax.Array) -> jax.Array:
    rows, cols = x.shape

    def step(_: Any, x_block: Any, y_block: Any) -> None:
        y_block[...] = 2 * x_block[...]

    def kernel(x: Any, y: Any) -> None:
        row = jax.lax.axis_index("row")
        specs = [plgpu.BlockSpec((None, 128), lambda j: (row, j))]
        plgpu.emit_pipeline(step, grid=(pl.cdiv(cols, 128),), in_specs=specs, out_specs=specs)(x, y)

    return plgpu.kernel(kernel, out_type=x, grid=(rows,), grid_names=("row",))(x)
