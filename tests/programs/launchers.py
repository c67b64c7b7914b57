"""Small Triton functions, right and wrong, as people write them."""

import torch
import triton
import triton.language as tl


@triton.jit
def scale_kernel(y, x, n, factor, BLOCK: tl.constexpr, MASKED: tl.constexpr = True):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    values = tl.load(x + i, i < n if MASKED else i >= 0)  # the load
    tl.store(y + i, values * factor, i < n)


def scale(x, factor=2.0, mistake=""):
    x = x if mistake == "layout" else x.contiguous()
    y, n = torch.empty(x.shape, device="cuda", dtype=x.dtype), x.numel()
    grid = max(n // 32, 1) if mistake == "grid" else triton.cdiv(n, 32)
    with torch.cuda.stream(torch.cuda.Stream() if mistake == "stream" else None):
        scale_kernel[(grid,)](y, x, n, factor, 32, mistake != "mask")  # the launch
    if mistake == "input":
        scale_kernel[(1,)](x, x, 1, 3.0, 32)
    return y


def scale_in_place(x):
    own = x.contiguous()
    scale_kernel[(triton.cdiv(x.numel(), 32),)](own, own, x.numel(), 2.0, 32)
    x.copy_(own)


class Scale(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, mistake):
        ctx.mistake = mistake
        return scale(x)

    @staticmethod
    def backward(ctx, dy):
        return scale(dy, mistake=ctx.mistake), None


@triton.jit
def sum_kernel(y, x, n, BLOCK: tl.constexpr, LIMIT: tl.constexpr):
    total = tl.zeros([BLOCK], tl.float32)
    for first in range(0, n if BLOCK < LIMIT else n - n % 2, BLOCK):
        i = first + tl.arange(0, BLOCK)
        total += tl.load(x + i, i < (n if BLOCK < LIMIT else n - n % 2), 0)
    tl.atomic_add(y, tl.sum(total))


CONFIGS = [triton.Config({"BLOCK": size}) for size in (16, 32, 64)]
tuned_sum = triton.autotune(CONFIGS, ["n"], reset_to_zero=["y"])(sum_kernel)
sum_with_no_reset = triton.autotune(CONFIGS, ["n"])(sum_kernel)


def total(x, kernel=tuned_sum, workspace=torch.zeros, limit=1000):
    y = workspace((), device="cuda")
    kernel[(1,)](y, x.contiguous(), x.numel(), LIMIT=limit)
    return y


@triton.jit
def rows_kernel(y, x, cols, BLOCK: tl.constexpr, WIDE: tl.constexpr):
    row = tl.program_id(0).to(tl.int64) if WIDE else tl.program_id(0)
    at = row * cols + tl.arange(0, BLOCK)  # the rows' product
    tl.store(y + at, 2 * tl.load(x + at))


def double_rows(x, wide, make=torch.empty_like):
    y = make(x)
    rows_kernel[(len(x),)](y, x, x.shape[1], x.shape[1], wide)
    return y
