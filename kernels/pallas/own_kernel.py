"""A Pallas kernel of your own: row sums, gathered a block of columns at a time."""

from typing import Any

import jax
import jax.numpy as jnp
from jax.experimental import pallas as pl

ROWS, COLS = 8, 128


def _row_sums(x: Any) -> Any:
    rows, cols = x.shape

    def kernel(x_ref: Any, y_ref: Any) -> None:
        visit = pl.program_id(1)
        column = visit * COLS + jax.lax.broadcasted_iota(jnp.int32, x_ref.shape, 1)
        # An edge block is padded with anything at all.
        block = jnp.where(column < cols, x_ref[...], 0)
        y_ref[...] = jnp.where(visit == 0, 0, y_ref[...]) + block.sum(axis=1, keepdims=True)

    return pl.pallas_call(
        kernel,
        jax.ShapeDtypeStruct((rows, 1), x.dtype),
        grid=(pl.cdiv(rows, ROWS), pl.cdiv(cols, COLS)),
        in_specs=[pl.BlockSpec((ROWS, COLS), lambda i, j: (i, j))],
        out_specs=pl.BlockSpec((ROWS, 1), lambda i, j: (i, 0)),
        interpret=True,
    )(x)


row_sums = jax.jit(_row_sums)
