"""The Hopper matmul and attention that ship in JAX, and two of Mosaic GPU's copies at their edges.

tests/python/run_hopper_test.py runs this under --kerncheck."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.experimental import pallas as pl
from jax.experimental.pallas import mosaic_gpu as plgpu
from jax.experimental.pallas.ops.gpu import attention_mgpu, hopper_matmul_mgpu, ragged_dot_mgpu

import kerncheck

random = np.random.default_rng(0)


def matmul(a, b, cluster=hopper_matmul_mgpu.MatmulDimension.M):
    config = hopper_matmul_mgpu.TuningConfig(64, 64, 64, 2, cluster_dimension=cluster)
    return hopper_matmul_mgpu.matmul(a, b, None, config)


def attention(q, k, v):
    heads = (x[None, :, None] for x in (q, k, v))
    return attention_mgpu.attention(*heads, attention_mgpu.TuningConfig(64, 64, 2))[0, :, 0]


def plain_attention(q, k, v):
    return jax.nn.softmax(q @ k.T) @ v


@pytest.mark.parametrize(
    "cluster", [hopper_matmul_mgpu.MatmulDimension.M, None], ids=["pairs", "alone"]
)
def test_matmul(cluster):
    a, b = (random.integers(-2, 3, shape).astype(np.float16) for shape in ((256, 256), (256, 128)))
    # With so few multiprocessors, each block takes several tiles in turn.
    device = jax.sharding.AbstractDevice("NVIDIA H100", 2, "cuda")
    with jax.sharding.use_abstract_mesh(jax.sharding.AbstractMesh((), (), abstract_device=device)):
        np.testing.assert_array_equal(matmul(a, b, cluster), a.astype(float) @ b.astype(float))


def test_attention():
    q, k, v = (random.normal(0, 0.5, (rows, 64)).astype(np.float16) for rows in (128, 256, 256))
    expected = plain_attention(*(x.astype(np.float32) for x in (q, k, v)))
    np.testing.assert_allclose(attention(q, k, v), expected, atol=1e-3)


def test_a_slot_that_only_the_next_wgmma_frees():
    a, b = (random.integers(-2, 3, s).astype(np.float16) for s in ((128, 256), (2, 256, 64)))
    blocks = {"block_m": 64, "block_n": 64, "block_k": 64, "grid_block_n": 1}
    sizes = jnp.int32([70, 58])
    got = ragged_dot_mgpu.ragged_dot(a, b, group_sizes=sizes, max_concurrent_steps=2, **blocks)
    np.testing.assert_array_equal(got, np.concatenate([a[:70] @ b[0], a[70:] @ b[1]]))


@pytest.mark.parametrize(
    "candidate, reference, shapes",
    [
        (matmul, jnp.matmul, [(128, 192), (192, 128)]),
        (attention, plain_attention, [(128, 64), (192, 64), (192, 64)]),
    ],
    ids=["matmul", "attention"],
)
def test_the_oracle_agrees(candidate, reference, shapes):
    report = kerncheck.check(
        jax.jit(candidate),
        reference,
        shapes=shapes,
        dtype="f16",
        arrays="jax",
        device="gpu",
        runs=20,
    )
    assert report.details["device"] == "virtual"


def fill_with_ones(out, grid, spec):
    def body(_, block):
        block[...] = jnp.ones(block.shape)

    @jax.jit
    def run(out, lengths):
        def kernel(lengths, out):
            steps = tuple(lengths[axis] for axis in range(len(grid)))
            plgpu.emit_pipeline(body, grid=steps, out_specs=[spec])(out)

        ref = jax.new_ref(out, memory_space=plgpu.GMEM)
        pl.kernel(kernel, out_type=(), mesh=plgpu.Mesh())(lengths, ref)
        return ref[...]

    return np.asarray(run(out, jnp.int32(grid)))


def test_wrong_empty_grid():
    out = fill_with_ones(jnp.full(128, 7.0), (0,), plgpu.BlockSpec((128,), lambda i: (0,)))
    assert (out == 7).all()


def test_wrong_edge_block():
    """Two steps store the first row, and half of the second block lies past its end."""
    spec = plgpu.BlockSpec((None, 128), lambda i, j: (i, j))
    out = fill_with_ones(jnp.zeros((4, 192)), (1, 2), spec)
    assert (out[0] == 1).all()
    assert out[1:].sum() == 0
