"""Target files for y = 2 * x, in each language."""

DOUBLING = """
spec = "y = 2 * x"
dims.n = [1, 100]
tensors.x = { dtype = "f32", shape = ["n"] }
tensors.y = { dtype = "f32", shape = ["n"] }
"""
PYTHON = DOUBLING + 'python = { function = "k.py:f", arrays = "numpy" }'
NATIVE = DOUBLING + 'native = { library = "k.so", function = "f", args = ["y", "x", "n"] }'
CUDA = (
    DOUBLING
    + '[cuda]\nsource = "k.cu"\nkernel = "k"\ngrid = [1]\nblock = [128]\nargs = ["y", "x", "n"]\n'
)
TRITON = DOUBLING + 'triton = { function = "k.py:k", grid = [1] }'


def write_python_target(cli, factor):
    cli.write("t.toml", PYTHON)
    cli.write("k.py", f"def f(x): return {factor} * x")
