import subprocess
import tomllib

from conftest import BINARY

CUDA = """\ufeff// __global__ void commented(int* x) {}\r
#include <cuda_fp16.h>
typedef unsigned int index_t;
struct Sizes { int rows, cols; };
__global__ void declared(float* x);
namespace ops {
template <typename T, int Unroll = 2>
static __global__ void __launch_bounds__(128, 1) scale(T* __restrict__ y, const T* x,
                                                       float alpha, index_t n) {
  const index_t i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] = alpha * x[i];
}
}
__global__ void copy_rows(__half* out, const __half* in, long long in_stride, Sizes sizes) {
  for (int j = threadIdx.x; j < sizes.cols; j += blockDim.x)
    out[size_t{blockIdx.x} * sizes.cols + j] = in[blockIdx.x * in_stride + j];
}
"""
TRITON = """
import triton
import triton.language as tl

@triton.jit
def helper(v):
    return v + v

@triton.autotune(
    [triton.Config({"BLOCK": 32}), triton.Config({"BLOCK": 256}, num_warps=2)], key=["n"]
)
@triton.jit
def add(a, b, total, n, NEGATE: tl.constexpr, BLOCK: tl.constexpr):
    at = tl.program_id(axis=0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    to = total + at
    value = tl.load(a + at, mask=at < n) + tl.load(b + at, mask=at < n)
    if NEGATE:
        value = -value
    tl.store(to, value, mask=at < n)
"""


def init(cli, *args):
    done = subprocess.run([BINARY, "init", *args], cwd=cli.folder, capture_output=True, text=True)
    return done.returncode, done.stdout + done.stderr


def finish(cli, draft, todo, spec):
    """A draft is refused as it stands, and passes once it has its spec."""
    cli(2, "fuzz", draft, says="TODO")
    file = cli.folder / draft
    assert todo in file.read_text()
    file.write_text(file.read_text().replace(todo, spec))
    cli(0, "fuzz", draft, "--runs", "50", "--seed", "1", "--device", "cpu")
    return tomllib.loads(file.read_text())


def test_cuda_drafts_need_only_their_specs(cli):
    cli.write("my é.cu", CUDA)
    assert init(cli, "my é.cu", "--out", "drafts")[0] == 0
    assert sorted(p.stem for p in (cli.folder / "drafts").iterdir()) == ["copy_rows", "scale"]
    scale = finish(cli, "drafts/scale.toml", "y = TODO(x)", "y = x")
    assert scale["cuda"]["kernel"] == "ops::scale<float, 2>"
    rows = finish(cli, "drafts/copy_rows.toml", "out = TODO(in)", "out = in")
    assert rows["cuda"]["args"] == ["out", "in", "in.stride[0]", ["rows", "cols"]]
    assert rows["tensors"]["in"] == {"dtype": "f16", "shape": ["rows", "cols"], "strides": "rows"}


def test_a_triton_draft_needs_only_its_spec(cli):
    cli.write("k.py", TRITON)
    assert init(cli, "k.py") == (
        0,
        "wrote add.toml\nFill in each TODO, and then run fuzz on the file.\n",
    )
    draft = finish(cli, "add.toml", "total = TODO(a, b)", "total = a + b")
    assert draft["dims"]["BLOCK"] == {"one_of": [32, 256]}
    assert draft["dims"]["num_warps"] == {"one_of": [2]}


def test_a_draft_reaches_the_sizes_of_real_models(cli):
    cli.write(
        "k.cu",
        """__global__ void copy(float* y, const float* x, int batch, int hidden) {
  const size_t row = size_t{blockIdx.y} * hidden;
  if (threadIdx.x == 0) y[row + blockIdx.x] = x[row + blockIdx.x];
}""",
    )
    init(cli, "k.cu")
    draft = (cli.folder / "copy.toml").read_text().replace("TODO(x)", "x")
    cli.write(
        "copy.toml", draft.replace('grid = ["batch", "hidden"]', 'grid = ["hidden", "batch"]')
    )
    cli(
        1,
        "fuzz",
        "copy.toml",
        "--runs",
        "30",
        "--fail-fast",
        "--seed",
        "1",
        says="batch=65536, hidden=1 ",
    )


def test_nothing_is_overwritten_and_mistakes_are_named(cli):
    cli.write("k.cu", CUDA)
    cli.write("scale.toml", "mine")
    cli(2, "init", "k.cu", "--kernel", "scale", says="kept the existing scale.toml")
    assert (cli.folder / "scale.toml").read_text() == "mine"
    cli(2, "init", "k.cu", "--kernel", "other", says="it has scale, copy_rows")
    cli(2, "init", "gone.cu", says="there is no file gone.cu")
    cli(2, "init", "scale.toml", says="takes a .cu, .cuh or .py file")
    cli.write("empty.py", "x = 1")
    cli(2, "init", "empty.py", says="defines no @triton.jit kernel")
    cli.write("broken.py", "def f(:")
    cli(2, "init", "broken.py", says="cannot be read as Python")
