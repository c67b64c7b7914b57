"""A Mosaic GPU kernel that doubles slices of rows, at starts that tables give."""

import functools

import jax
from jax.experimental import pallas as pl
from jax.experimental.pallas import mosaic_gpu as plgpu


def _double(y, x, y_at, x_at, *, commits):
    def kernel(x, y_at, x_at, y, tile, loaded):
        @pl.loop(0, x_at.shape[0])
        def _(step):
            plgpu.copy_gmem_to_smem(x.at[pl.ds(x_at[step], 8)], tile, loaded)
            plgpu.barrier_wait(loaded)
            tile[...] = 2 * tile[...]
            if commits:
                plgpu.commit_smem()
            plgpu.copy_smem_to_gmem(tile, y.at[pl.ds(y_at[step], 8)])
            plgpu.wait_smem_to_gmem(0)

    out = jax.new_ref(y, memory_space=plgpu.GMEM)
    scratch = [plgpu.SMEM((8, 32), x.dtype), plgpu.Barrier()]
    pl.kernel(kernel, out_type=(), mesh=plgpu.Mesh(), scratch_types=scratch)(x, y_at, x_at, out)
    return out[...]


right = jax.jit(functools.partial(_double, commits=True))
with_no_commit = jax.jit(functools.partial(_double, commits=False))
