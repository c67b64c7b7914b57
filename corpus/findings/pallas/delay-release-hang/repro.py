"""plgpu.emit_pipeline checks only the smallest delay_release against its stages, and then hangs."""

import os
import sys
import threading
from typing import Any

import jax
import jax.numpy as jnp
from jax._src.pallas.mosaic_gpu.interpret.params import InterpretGPUParams
from jax.experimental import pallas as pl
from jax.experimental.pallas import mosaic_gpu as plgpu


def run(delay: int) -> None:
    def kernel(a: Any, b: Any, out: Any) -> None:
        specs = [plgpu.BlockSpec((128,), lambda i: (i,), delay_release=d) for d in (0, delay)]
        plgpu.emit_pipeline(lambda *_: None, grid=(4,), in_specs=specs, max_concurrent_steps=2)(
            a, b
        )

    x = jnp.zeros(512)
    call = pl.kernel(kernel, out_type=x, mesh=plgpu.Mesh(), interpret=InterpretGPUParams())
    jax.block_until_ready(call(x, x))


def give_up() -> None:
    print("actual:   it has not ended after 20 seconds", flush=True)
    os._exit(1)


run(delay=1)
print("expected: with a delay of 2 it ends too, or is refused")
timer = threading.Timer(20, give_up)
timer.start()
try:
    run(delay=2)
    print("actual:   it ended")
except ValueError as error:
    print("actual:   it was refused:", error)
finally:
    timer.cancel()
sys.exit(0)
