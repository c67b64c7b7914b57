from pathlib import Path

import pytest
from scaling import HEAD, LOOP, TARGET


@pytest.mark.parametrize(
    "kind, body",
    [
        (None, LOOP),
        ("out-of-bounds", LOOP + "y[n] = 0;"),
        ("write-to-input", LOOP + "x[0] = 5;"),
        ("unwritten-output", "n &= ~3;" + LOOP),
        ("wrong-value", "a = (_Float16)a;" + LOOP),
        ("crash", "if (n > 9) abort();" + LOOP),
        ("crash", "if (n > 9) *(volatile int*)8 = 0;" + LOOP),
    ],
)
def test_verdicts(cli, kind, body):
    cli.library(HEAD + body + "}")
    cli.write("t.toml", TARGET)
    if not kind:
        cli.fuzz(0)
    elif kind == "crash":
        assert cli.finding(kind)["dims"] == {"n": 10}
    else:
        cli.finding(kind)


@pytest.mark.parametrize(
    "old, new, cause",
    [
        ('function = "f"', 'function = "g"', "undefined symbol"),
        ("k.so", "libnothing.so", "libnothing.so"),
        ("size_t n", "dim_t n", "cannot tell the type of 'dim_t n'"),
        ("float a,", "double a,", "declared f32"),
        (", size_t n", "", "takes 3"),
        ("signature =", "# signature =", "to tell how to pass a"),
    ],
)
def test_a_mistake_in_the_file_is_named(cli, old, new, cause):
    cli.library(HEAD + LOOP + "}")
    cli.write("t.toml", TARGET.replace(old, new))
    cli.fuzz(2, says=cause)


@pytest.mark.parametrize("shift, status", [("i % 2 * 4", 0), ("4 - i % 2 * 4", 1)])
def test_four_bit_codes_are_packed_low_half_first(cli, shift, status):
    cli.library(f"""
        #include <math.h>
        void f(unsigned char* q, const float* x, int n) {{
          for (int i = 0; i < (n + 1) / 2; ++i) q[i] = 0;
          for (int i = 0; i < n; ++i)
            q[i / 2] |= ((int)fminf(fmaxf(rintf(x[i] * 2), -8), 7) & 15) << ({shift});
        }}""")
    cli.write(
        "t.toml",
        """
        spec = "q = quantize(x, scale=0.5)"
        dims.n = [1, 9]
        tensors.x = { dtype = "f32", shape = ["n"] }
        tensors.q = { dtype = "i4", shape = ["n"] }
        native = { library = "k.so", function = "f", args = ["q", "x", "n"] }""",
    )
    assert cli.fuzz(status)["outputs"]["q"]["route"] == "quantized"


def test_openblas_sgemm_keeps_standard(cli):
    target = Path(__file__).parents[2] / "kernels/third_party/openblas_sgemm.toml"
    assert cli(0, "fuzz", target, "--seed", "1", "--runs", "500")["outputs"]["c"]["discerning"] > 0
