"""The target `pallas-tpu`: `pltpu.emit_pipeline`, in JAX's TPU interpreter."""

import functools
from typing import Any

import jax
from jax._src.pallas.mosaic.interpret.shared_memory import Semaphore
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu

from . import interpreters, kernel
from .kernel import Layout
from .remarks import note

_CHIP = "TPU v5e"
_NOTES = (
    f"pltpu.emit_pipeline ran on the CPU in JAX's interpreter, with the tiling of one {_CHIP} core",
    "not covered: starts before an array or off a tile boundary, slices whose size varies, and"
    " more than two stages for an output",
)


@functools.partial(jax.jit, static_argnums=(0, 1, 2, 3), compiler_options=interpreters.QUICKLY)
def _launch(layout: Layout, stages: int, lookahead: bool, eager: bool, *arrays: Any) -> Any:
    modes = [pl.Buffered(stages, use_lookahead=lookahead)] * 2 + [None]
    modes += [pl.Buffered(min(stages, 2))] * 2 + [None]

    def pipeline(table_ref: Any, *refs: Any) -> None:
        # Read once, since the emitter calls each index map many times in a step.
        table = table_ref[...]
        grid = layout.grid(table)

        def visit(*blocks: Any) -> None:
            indices = [pl.program_id(axis) for axis in range(layout.rank)]
            kernel.body(kernel.step_of(indices, grid), *blocks)

        windows = layout.windows(lambda row, *indices: table[row, kernel.step_of(indices, grid)])
        specs = [pl.BlockSpec(*w, pipeline_mode=m) for w, m in zip(windows, modes, strict=True)]
        emitted = pltpu.emit_pipeline(visit, grid=grid, in_specs=specs[:3], out_specs=specs[3:])
        emitted(*refs[:3], *refs[6:])

    anywhere = pl.BlockSpec(memory_space=pl.ANY)
    return pl.pallas_call(
        pipeline,
        kernel.types_of(arrays[4:]),
        in_specs=[pl.BlockSpec(memory_space=pltpu.SMEM)] + [anywhere] * 6,
        out_specs=[anywhere] * 3,
        input_output_aliases={4: 0, 5: 1, 6: 2},
        # The emitter rounds an edge block up to whole tiles, for which a TPU's arrays have room.
        interpret=pltpu.InterpretParams(
            dma_execution_mode="eager" if eager else "on_wait", buffer_bounds="padded"
        ),
    )(*arrays)


def run(
    rank: int, static: int, squeezed: int, stages: int, lookahead: int, eager: int, *tensors: Any
) -> Any:
    """`tensors` are the six operands and the four tables of starts."""
    note(*_NOTES)
    operands, starts = tensors[:6], tensors[6:]
    layout = Layout.of(operands[2], starts[0], squeezed, rank, static)
    arrays = kernel.on_cpu(layout.table(*starts), *operands)
    chip = jax.sharding.AbstractDevice(device_kind=_CHIP, num_cores=1, platform="tpu")
    with (
        jax.sharding.use_abstract_mesh(jax.sharding.AbstractMesh((), (), abstract_device=chip)),
        jax.default_device(arrays[0].device),
        interpreters.watched(Semaphore, 1, pltpu.reset_tpu_interpret_mode_state),
    ):
        return jax.block_until_ready(_launch(layout, stages, bool(lookahead), bool(eager), *arrays))
