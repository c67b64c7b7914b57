"""The target `pallas-gpu`: Mosaic GPU's two emitters, lowered on a GPU and else interpreted."""

import dataclasses
import functools
from typing import Any

import jax
from jax.experimental import pallas as pl
from jax.experimental.pallas import mosaic_gpu as plgpu

from . import gpu_interpreter, interpreters, kernel
from .kernel import Layout
from .remarks import note

_NOT_COVERED = (
    "not covered: starts before an array, and under the warp-specialised emitter invariant inputs,"
    " unequal delays and a second compute warpgroup, which it refuses"
)


@dataclasses.dataclass(frozen=True)
class Plan:
    """The settings with which one pipeline is compiled: whether the warp-specialised emitter is
    used, how many steps may be in flight, and each input's `delay_release`."""

    layout: Layout
    specialized: bool
    stages: int
    a_delay: int  # It applies to c too.
    b_delay: int


def _emit(plan: Plan, table: Any) -> Any:
    grid = plan.layout.grid(table)
    windows = plan.layout.windows(lambda row, *indices: table[row, kernel.step_of(indices, grid)])
    emitter = plgpu.emit_pipeline
    if plan.specialized:
        emitter = functools.partial(
            plgpu.emit_pipeline_warp_specialized,
            memory_registers=40,
            wg_axis="wg",
            num_compute_wgs=1,
        )
        # It refuses an input whose index map ignores the grid.
        shape, origin = windows[2]
        windows[2] = (shape, lambda *indices: (0 * indices[0], *origin()[1:]))
    delays = (plan.a_delay, plan.b_delay, plan.a_delay)
    return emitter(
        lambda indices, *blocks: kernel.body(kernel.step_of(indices, grid), *blocks),
        grid=grid,
        in_specs=[plgpu.BlockSpec(*windows[i], delay_release=delays[i]) for i in range(3)],
        out_specs=[plgpu.BlockSpec(*window) for window in windows[3:]],
        max_concurrent_steps=plan.stages,
    )


def _emit_if_accepted(plan: Plan, table: Any) -> Any:
    """Emits the pipeline. The emitter may rightly refuse a delay as long as its stages, and then
    gets a shorter one."""
    try:
        return _emit(plan, table)
    except ValueError:
        if plan.b_delay < plan.stages:
            raise
    note("the emitter refused a delay_release as long as its stages, so a shorter one ran instead")
    return _emit(dataclasses.replace(plan, b_delay=plan.stages - 1), table)


def _launch(interpret: Any, plan: Plan, table: Any, *operands: Any) -> Any:
    outputs = [jax.new_ref(output, memory_space=plgpu.GMEM) for output in operands[3:]]
    pl.kernel(
        lambda table, *refs: _emit_if_accepted(plan, table)(*refs),
        out_type=(),
        mesh=plgpu.Mesh(num_threads=2, thread_name="wg") if plan.specialized else plgpu.Mesh(),
        interpret=interpret,
    )(table, *operands[:3], *outputs)
    return [output[...] for output in outputs]


lowered = jax.jit(functools.partial(_launch, False), static_argnums=0)
_interpreted = jax.jit(
    functools.partial(_launch, gpu_interpreter.PARAMS),
    static_argnums=0,
    compiler_options=interpreters.QUICKLY,
)


def _has_bulk_copies(device: Any) -> bool:
    """Whether a device has the bulk copies that the emitters need: NVIDIA's, from Hopper on."""
    major = getattr(device, "compute_capability", "").partition(".")[0]
    return major.isdigit() and int(major) >= 9


def run(
    rank: int,
    static: int,
    squeezed: int,
    specialized: int,
    stages: int,
    a_delay: int,
    b_delay: int,
    *tensors: Any,
) -> Any:
    """`tensors` are the six operands and the four tables of starts."""
    note(_NOT_COVERED)
    operands, starts = tensors[:6], tensors[6:]
    layout = Layout.of(operands[2], starts[0], squeezed, rank, static)
    plan = Plan(layout, bool(specialized), stages, a_delay, b_delay)
    table = layout.table(*starts)
    if _has_bulk_copies(operands[0].device):
        return jax.block_until_ready(lowered(plan, table, *operands))
    with gpu_interpreter.interpreting(threads=2 if specialized else 1):
        return jax.block_until_ready(_interpreted(plan, *kernel.on_cpu(table, *operands)))
