"""Triton kernels get the arguments, and the limits, of a real launch."""

import pytest

KERNELS = """
import torch, triton, triton.language as tl

DEVICE = triton.runtime.driver.active.get_active_torch_device()

@triton.jit
def copy(y, x, n, BLOCK: tl.constexpr = 64, EVEN: tl.constexpr = False):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    if EVEN:
        tl.store(y + i, tl.load(x + i))
    else:
        tl.store(y + i, tl.load(x + i, i < n), i < n)

wrong = triton.heuristics({"EVEN": lambda a: a["n"] % 16 == 0})(copy)
right = triton.heuristics({
    "n": lambda a: a["x"].numel(),
    "EVEN": lambda a: a["n"] % a["BLOCK"] == 0 or a["x"].dtype != torch.float32,
})(copy)
peeks = triton.heuristics({"EVEN": lambda a: bool(a["x"].any())})(copy)
tuned = triton.autotune([triton.Config({"BLOCK": 32})], key=[])(copy)

@triton.jit
def at_least(y, grid, warmup, n):
    i = tl.program_id(0) * 64 + tl.arange(0, 64)
    x = tl.load(grid + i, i < n)
    tl.store(y + i, tl.where(x < warmup, warmup, x), i < n)

@triton.jit
def clamped(y, x, n):
    i = tl.program_id(0) * 512 + tl.arange(0, 512)
    tl.atomic_add(y + i, tl.clamp(tl.load(x + i, i < n), -2.0, 2.0), i < n)
"""


def write(cli, function, keys="", spec="y = x", dtype="f32", more="", size="n"):
    init = ", init = 0" if function == "clamped" else ""
    cli.write("k.py", KERNELS)
    cli.write(
        "t.toml",
        f"""
        spec = "{spec}"
        dims.{size} = {{ range = [16, 208], multiple_of = 16 }}
        tensors.x = {{ dtype = "{dtype}", shape = ["{size}"], align = 16, finite = true }}
        tensors.y = {{ dtype = "{dtype}", shape = ["{size}"], align = 16{init} }}
        {more}
        [triton]
        function = "k.py:{function}"
        grid = ["cdiv({size}, 64)"]
        """
        + keys,
    )


def test_heuristics_run_and_explicit_arguments_win(cli):
    write(cli, "wrong")
    cli.fuzz(1, 60, says="out-of-bounds")
    write(cli, "wrong", "args = { EVEN = false }")
    cli.fuzz(0, 60)
    write(cli, "right", size="length")
    assert cli.fuzz(0, 200)["specialisations"] > 2


@pytest.mark.parametrize(
    "function, says", [("peeks", "give EVEN in args"), ("tuned", "nothing is passed for BLOCK")]
)
def test_what_a_wrapper_supplies_is_never_replaced_by_a_default(cli, function, says):
    write(cli, function)
    cli.fuzz(2, says=says)


@pytest.mark.parametrize("dtype", ["i64", "i8", "f16"])
def test_a_scalar_of_any_dtype_and_a_parameter_of_any_name(cli, dtype):
    scalar = f'tensors.k = {{ dtype = "{dtype}", shape = [], finite = true }}'
    write(cli, "at_least", 'args = ["y", "x", "k.item()", "n"]', "y = maximum(x, k)", dtype, scalar)
    cli.fuzz(0, 150)


def test_clamp_and_vector_atomics_on_sm_90(cli):
    write(cli, "clamped", 'arch = "sm_90"', "y = minimum(maximum(x, -2), 2)")
    cli.fuzz(0, 60)
