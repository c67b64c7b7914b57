"""On a dynamic grid of no steps, plgpu.emit_pipeline stores an output that nothing wrote."""

import sys
from typing import Any

import jax
import jax.numpy as jnp
from jax._src.pallas.mosaic_gpu.interpret import gpu_callbacks
from jax._src.pallas.mosaic_gpu.interpret.params import InterpretGPUParams
from jax.experimental import pallas as pl
from jax.experimental.pallas import mosaic_gpu as plgpu

copy = gpu_callbacks.copy_smem_to_gmem


def predicated(*, token: Any, predicate: Any, **rest: Any) -> Any:
    """The interpreter refuses a predicate, and so is taught to honour it."""
    skips = predicate is not None and not predicate
    return token if skips else copy(token=token, predicate=None, **rest)


def kernel(steps: Any, out: Any) -> None:
    def body(_: Any, block: Any) -> None:
        block[...] = jnp.ones(128)

    specs = [plgpu.BlockSpec((128,), lambda i: (0,))]
    plgpu.emit_pipeline(body, grid=(steps[0],), out_specs=specs)(out)


@jax.jit
def run(steps: Any) -> Any:
    out = jax.new_ref(jnp.full(128, 7.0), memory_space=plgpu.GMEM)
    pl.kernel(kernel, out_type=(), mesh=plgpu.Mesh(), interpret=InterpretGPUParams())(steps, out)
    return out[...][0]


gpu_callbacks.copy_smem_to_gmem = predicated
assert run(jnp.int32([1])) == 1
actual = run(jnp.int32([0]))
print("expected: 7.0, as it was")
print("actual:  ", actual)
sys.exit(0 if actual == 7 else 1)
