"""Matrix products and attention in Triton, by pointers and by descriptors, for sm_90.

tests/python/run_hopper_test.py runs this under --kerncheck. The kernels say nothing of layouts or
of waits: Triton chooses all of those."""

import inspect

import pytest
import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor

import kerncheck

triton.set_allocator(lambda size, *_: torch.empty(size, dtype=torch.int8, device="cuda"))


@triton.jit
def by_pointers(
    a, b, c, m, n, k, a_m, a_k, b_k, b_n, M: tl.constexpr, N: tl.constexpr, K: tl.constexpr
):
    rows = tl.program_id(0) * M + tl.arange(0, M)[:, None]
    columns = tl.program_id(1) * N + tl.arange(0, N)[None, :]
    total = tl.zeros((M, N), c.dtype.element_ty)
    for first in range(0, k, K):
        inner = first + tl.arange(0, K)
        x = tl.load(a + rows * a_m + inner[None, :] * a_k, (rows < m) & (inner[None, :] < k), 0.0)
        y = tl.load(
            b + inner[:, None] * b_k + columns * b_n, (inner[:, None] < k) & (columns < n), 0.0
        )
        total = tl.dot(x, y, total, out_dtype=c.dtype.element_ty)
    tl.store(c + rows * n + columns, total, (rows < m) & (columns < n))


@triton.jit
def by_descriptors(a, b, c, k, adds: tl.constexpr):
    """`b` is transposed."""
    M: tl.constexpr = a.block_shape[0]
    N: tl.constexpr = b.block_shape[0]
    row, column = tl.program_id(0) * M, tl.program_id(1) * N
    total = tl.zeros((M, N), tl.float32)
    for first in range(0, k, a.block_shape[1]):
        total = tl.dot(a.load([row, first]), b.load([column, first]).T, total)
    if adds:
        c.atomic_add([row, column], total)
    else:
        c.store([row, column], total.to(c.dtype))


@triton.jit
def by_own_descriptors(
    a, b, c, m, n, k, M: tl.constexpr, N: tl.constexpr, K: tl.constexpr, specializes: tl.constexpr
):
    """Each program makes its descriptors, and takes tiles in turn."""
    a = tl.make_tensor_descriptor(a, [m, k], [k, 1], [M, K])
    b = tl.make_tensor_descriptor(b, [k, n], [n, 1], [K, N])
    c = tl.make_tensor_descriptor(c, [m, n], [n, 1], [M, N])
    across = tl.cdiv(n, N)
    tiles = tl.cdiv(m, M) * across
    for tile in tl.range(tl.program_id(0), tiles, tl.num_programs(0), warp_specialize=specializes):
        row, column = tile // across * M, tile % across * N
        total = tl.zeros((M, N), tl.float32)
        for first in range(0, k, K):
            total = tl.dot(a.load([row, first]), b.load([first, column]), total)
        c.store([row, column], total.to(c.dtype))


@triton.jit
def rows_of(x, first, count, COUNT: tl.constexpr, D: tl.constexpr, described: tl.constexpr):
    if described:
        return x.load([first, 0])
    else:
        rows = first + tl.arange(0, COUNT)[:, None]
        return tl.load(x + rows * D + tl.arange(0, D)[None, :], rows < count, 0.0)


@triton.jit
def attention(q, k, v, out, queries, keys, D: tl.constexpr, described: tl.constexpr):
    first = tl.program_id(0) * 64
    query = rows_of(q, first, queries, 64, D, described)
    largest = tl.full((64,), float("-inf"), tl.float32)
    weight, total = tl.zeros((64,), tl.float32), tl.zeros((64, D), tl.float32)
    for key in range(0, keys, 32):
        scores = tl.dot(query, rows_of(k, key, keys, 32, D, described).T) * D**-0.5
        scores = tl.where(key + tl.arange(0, 32)[None, :] < keys, scores, float("-inf"))
        larger = tl.maximum(largest, tl.max(scores, 1))
        shares, shrink = tl.exp(scores - larger[:, None]), tl.exp(largest - larger)
        values = rows_of(v, key, keys, 32, D, described)
        total = tl.dot(shares.to(values.dtype), values, total * shrink[:, None])
        weight, largest = weight * shrink + tl.sum(shares, 1), larger
    result = (total / weight[:, None]).to(query.dtype)
    if described:
        out.store([first, 0], result)
    else:
        rows = first + tl.arange(0, 64)[:, None]
        tl.store(out + rows * D + tl.arange(0, D)[None, :], result, rows < queries)


def describe(tensor, *block):
    return TensorDescriptor.from_tensor(tensor, list(block))


def product_by_pointers(a, b, dtype=torch.float32, tile=(64, 64, 32), **options):
    (m, k), n = a.shape, b.shape[1]
    c = torch.empty(m, n, dtype=dtype, device=a.device)
    grid = triton.cdiv(m, tile[0]), triton.cdiv(n, tile[1])
    compiled = by_pointers[grid](a, b, c, m, n, k, *a.stride(), *b.stride(), *tile, **options)
    assert "wgmma.mma_async" in compiled.asm["ptx"]
    return c


def product_by_descriptors(a, b, c=None, tile=(64, 64, 64), **options):
    (m, k), n, (M, N, K) = a.shape, b.shape[0], tile
    out = torch.empty(m, n, device=a.device) if c is None else c
    maps = describe(a, M, K), describe(b, N, K), describe(out, M, N)
    grid = triton.cdiv(m, M), triton.cdiv(n, N)
    compiled = by_descriptors[grid](*maps, k, c is not None, **options)
    assert "cp.async.bulk.tensor" in compiled.asm["ptx"]
    return out


def product_by_own_descriptors(a, b, specializes=False):
    (m, k), n = a.shape, b.shape[1]
    c = torch.empty(m, n, dtype=a.dtype, device=a.device)
    rows = 128 if specializes else 64
    ptx = by_own_descriptors[(2,)](a, b, c, m, n, k, rows, 64, 32, specializes).asm["ptx"]
    assert "tensormap.replace" in ptx and ("setmaxnreg" in ptx) == specializes
    return c


def attend(q, k, v, described):
    out, d = torch.empty_like(q), q.shape[1]
    tensors = [q, k, v, out]
    if described:
        tensors = [describe(x, rows, d) for x, rows in zip(tensors, (64, 32, 32, 64), strict=True)]
    attention[(triton.cdiv(len(q), 64),)](*tensors, len(q), len(k), d, described)
    return out


def plain_attention(q, k, v):
    return torch.softmax(q @ k.T * q.shape[1] ** -0.5, -1) @ v


def small_integers(*shape, dtype=torch.float16):
    """Their products add up exactly, even in the 13 bits that fp8 gets."""
    return torch.randint(-2, 3, shape).to(dtype).cuda()


def assert_product(c, a, b):
    assert torch.equal(c.cpu().double(), a.cpu().double() @ b.cpu().double())


@pytest.mark.parametrize(
    "dtype, result, transposed",
    [
        ("float16", "float32", ""),
        ("float16", "float16", "ab"),
        ("bfloat16", "float32", "a"),
        ("float32", "float32", "b"),
        ("float8_e4m3fn", "float32", "b"),
        ("float8_e5m2", "float32", "b"),
        ("int8", "int32", "b"),
    ],
)
def test_product_by_pointers(dtype, result, transposed):
    a, b = (small_integers(*shape, dtype=getattr(torch, dtype)) for shape in ((80, 176), (176, 96)))
    a = a.T.contiguous().T if "a" in transposed else a
    b = b.T.contiguous().T if "b" in transposed else b
    assert_product(product_by_pointers(a, b, getattr(torch, result)), a, b)


@pytest.mark.parametrize("depth", [16, 32, 64])
def test_product_by_descriptors_with_each_swizzle(depth):
    a, b = small_integers(100, 328), small_integers(72, 328)
    assert_product(product_by_descriptors(a, b, tile=(64, 64, depth)), a, b.T)


def test_products_by_two_warpgroups():
    a, b = small_integers(144, 336), small_integers(336, 80)
    assert_product(product_by_pointers(a, b, tile=(128, 64, 32), num_warps=8), a, b)
    assert_product(
        product_by_descriptors(a, b.T.contiguous(), tile=(128, 64, 32), num_warps=8), a, b
    )


def test_product_that_is_added_to_its_result():
    a, b, c = small_integers(100, 72), small_integers(72, 72), torch.ones(100, 72, device="cuda")
    assert_product(product_by_descriptors(a, b, c) - 1, a, b.T)


def test_product_with_specialised_warps():
    a, b = small_integers(136, 328), small_integers(328, 72)
    assert_product(product_by_own_descriptors(a, b, specializes=True), a, b)


def test_product_in_clusters():
    a, b = small_integers(136, 328), small_integers(72, 328)
    assert_product(product_by_descriptors(a, b, tile=(128, 128, 64), num_ctas=2), a, b.T)


def test_product_by_descriptors_made_on_the_device():
    a, b = small_integers(100, 168), small_integers(168, 136)
    assert_product(product_by_own_descriptors(a, b), a, b)


def halves(*shapes):
    return [torch.randn(*shape, dtype=torch.float16) for shape in shapes]


@pytest.mark.parametrize("described", [False, True])
def test_attention(described):
    q, k, v = halves((80, 64), (144, 64), (144, 64))
    got = attend(q.cuda(), k.cuda(), v.cuda(), described).cpu()
    expected = plain_attention(q.double(), k.double(), v.double()).half()
    torch.testing.assert_close(got, expected, atol=2e-3, rtol=0)


PRODUCT = [("m", "k"), ("k", "n")], torch.matmul
ATTENTION = [("m", 64), ("n", 64), ("n", 64)], plain_attention


@pytest.mark.parametrize(
    "candidate, shapes, reference",
    [
        (lambda a, b: product_by_pointers(a, b).half(), *PRODUCT),
        (lambda a, b: product_by_descriptors(a, b.T.contiguous()).half(), *PRODUCT),
        (product_by_own_descriptors, *PRODUCT),
        (lambda q, k, v: attend(q, k, v, False), *ATTENTION),
        (lambda q, k, v: attend(q, k, v, True), *ATTENTION),
    ],
    ids=["pointers", "descriptors", "own-descriptors", "attention", "attention-descriptors"],
)
def test_the_oracle_agrees(candidate, shapes, reference):
    # A descriptor's rows start at multiples of 16 bytes.
    names = {name for shape in shapes for name in shape if isinstance(name, str)}
    dims = {name: {"one_of": [8, 64, 72, 200]} for name in names}
    aligned = {
        name: {"align": 16}
        for name in inspect.signature(candidate).parameters
        if name != "specializes"
    }
    kerncheck.check(
        candidate,
        reference,
        shapes=shapes,
        dims=dims,
        tensors=aligned,
        dtype="f16",
        device="gpu",
        runs=60,
    )
