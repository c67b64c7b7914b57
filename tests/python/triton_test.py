import pytest

KERNELS = """
import triton
import triton.language as tl

@triton.jit
def scale(y, x, alpha, n, BLOCK: tl.constexpr, MODE: tl.constexpr = "plain"):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    mask = at <= n if MODE == "past" else at < n
    value = alpha * tl.load(x + at, mask=mask)
    if MODE == "wide" and BLOCK == 256:
        value += 1
    tl.store(y + at, value, mask=mask)

@triton.jit
def flip(y, x, spare, BLOCK: tl.constexpr, SYNC: tl.constexpr):
    at = tl.arange(0, BLOCK)
    tl.store(spare + at, tl.load(x + at))
    if SYNC:
        tl.debug_barrier()
    tl.store(y + at, tl.load(spare + BLOCK - 1 - at))

def launcher(x):
    pass
"""
SCALE = """
spec = "y = alpha * x"
[dims]
n = [1, 600]
BLOCK = { one_of = [64, 256] }
[tensors]
x = { dtype = "f32", shape = ["n"] }
y = { dtype = "f32", shape = ["n"], align = 16 }
alpha = { dtype = "f32", shape = [] }
[triton]
function = "k.py:scale"
grid = ["cdiv(n, BLOCK)"]
num_warps = 1
args = { alpha = "alpha.item()" }
"""
FLIP = """
spec = "y = x[::-1]"
[tensors]
x = { dtype = "f32", shape = [128], align = 16 }
y = { dtype = "f32", shape = [128], align = 16 }
spare = { dtype = "f32", shape = [128], align = 16, scratch = true, init = 0 }
[triton]
function = "k.py:flip"
grid = [1]
args = ["y", "x", "spare", 128, false]
"""


def write(cli, target, old="", new=""):
    cli.write("k.py", KERNELS)
    assert old in target
    cli.write("t.toml", target.replace(old, new))


def test_each_case_gets_the_code_that_a_launch_would(cli):
    write(cli, SCALE)
    # Two blocks; n is 1, a multiple of 16 or neither; x is aligned or not.
    assert cli.fuzz(0, 1500)["specialisations"] == 2 * 3 * 2


@pytest.mark.parametrize(
    ("mode", "kind", "says"),
    [("past", "out-of-bounds", "k.py:9"), ("wide", "wrong-value", "BLOCK=256, n=1")],
)
def test_a_finding_is_shrunk_and_has_its_python_line(cli, mode, kind, says):
    write(cli, SCALE, "args = {", f"args = {{ MODE = \"'{mode}'\",")
    cli.finding(kind, says)


def test_a_race_through_global_memory(cli):
    write(cli, FLIP)
    cli.finding("race", "the store at k.py:17 and the load at k.py:20")
    write(cli, FLIP, "false", "true")
    cli.fuzz(0, 50)


def test_the_lanes_of_one_warp_do_not_race(cli):
    write(cli, FLIP, "grid = [1]", "grid = [1]\nnum_warps = 1")
    cli.fuzz(0, 50)


@pytest.mark.parametrize(
    ("old", "new", "says"),
    [
        ("k.py:scale", "k.py:launcher", "no @triton.jit function"),
        ("BLOCK", "TILE", "nothing is passed for BLOCK"),
        ("args = {", "args = { beta = 1,", "args has beta, but the kernel takes y, x, alpha"),
        ("[64, 256]", "[48]", "power of 2"),
        ("args = {", 'args = { MODE = "nowhere",', "'nowhere' is no dimension"),
    ],
)
def test_mistakes_are_named(cli, old, new, says):
    write(cli, SCALE, old, new)
    cli.fuzz(2, says=says)


@pytest.mark.nightly
def test_a_kernel_behind_questions_about_the_gpu_is_found(cli):
    cli.write("k.py", KERNELS)
    cli.write(
        "gated.py",
        """
        import os, torch, k
        assert torch.cuda.get_device_capability() == (8, 0) and os.environ["MINE"] == "set"
        make = lambda: k if torch.cuda.is_available() else None
        """,
    )
    target = SCALE.replace("k.py:scale", "gated:make().scale")
    cli.write("t.toml", target + 'env = { MINE = "set" }')
    cli.fuzz(0, runs=5)
    cli.write("t.toml", target)
    cli.fuzz(2, says="KeyError: 'MINE'")
