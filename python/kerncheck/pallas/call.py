"""The target `pallas`: `pallas_call` itself walks the grid, with `interpret=True`."""

import dataclasses
import functools
from typing import Any

import jax
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu

from . import kernel
from .kernel import Layout
from .remarks import note

_NOTES = (
    "pallas_call ran on the CPU with interpret=True, which has no stages and no copies in flight",
    "element-indexed slices stick out only into declared padding, since interpret=True moves any"
    " other back inside",
)


@functools.partial(jax.jit, static_argnums=0)
def _launch(layout: Layout, table: Any, *operands: Any) -> Any:
    def step_at(indices: Any, table: Any) -> Any:
        return kernel.step_of(indices, layout.grid(table))

    def look_up(row: int, *args: Any) -> Any:
        *indices, table = args
        return table[row, step_at(indices, table)]

    def visit(table: Any, *blocks: Any) -> None:
        kernel.body(step_at([pl.program_id(i) for i in range(layout.rank)], table), *blocks)

    specs = [pl.BlockSpec(*window) for window in layout.windows(look_up)]
    grid = pltpu.PrefetchScalarGridSpec(1, layout.grid(table), specs[:3], specs[3:])
    call = pl.pallas_call(visit, kernel.types_of(operands[3:]), grid_spec=grid, interpret=True)
    return call(table, *operands[:3])


def run(rank: int, static: int, squeezed: int, *tensors: Any) -> Any:
    """`tensors` are the six operands and the four tables of starts."""
    note(*_NOTES)
    operands, starts = tensors[:6], tensors[6:]
    layout = Layout.of(operands[2], starts[0], squeezed, rank, static)
    layout = dataclasses.replace(layout, padded=True)
    return _launch(layout, *kernel.on_cpu(layout.table(*starts), *operands))
