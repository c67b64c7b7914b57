import pytest

TARGET = """
{top}
[dims]
rows = [1, 6]
cols = [1, 40]
[tensors]
x = {{ dtype = "f32", shape = ["rows", "cols"], strides = "any", finite = true }}
y = {{ dtype = "f32", shape = ["rows", "cols"] }}
[python]
function = "k.py:f"
arrays = "{arrays}"
args = {args}
"""


def set_up(cli, body, top='spec = "y = x * 2"', arrays="numpy", args=("x",), more=""):
    cli.write(
        "k.py", f"import os, ctypes, numpy as np\n{more}\ndef f({', '.join(args)}):\n    {body}\n"
    )
    cli.write("t.toml", TARGET.format(top=top, arrays=arrays, args=list(args)))


@pytest.mark.parametrize(
    "body, args",
    [
        ("return x + x", ["x"]),
        ("return {'y': x + x}", ["x"]),
        ("y[:, :cols] = x + x", ["y", "x", "cols"]),
    ],
)
def test_outputs_are_returned_or_filled_in(cli, body, args):
    set_up(cli, body, args=args)
    assert cli.fuzz(0)["outputs"]["y"]["route"] == "interval"


@pytest.mark.parametrize(
    "kind, body, args",
    [
        ("wrong-shape", "return (x * 2).T", ["x"]),
        ("wrong-shape", "return x.astype(float) * 2", ["x"]),
        ("wrong-shape", "x * 2", ["x"]),
        ("write-to-input", "x *= 2; return x", ["x"]),
        ("unwritten-output", "y[:, :32] = x[:, :32] * 2", ["x", "y"]),
        (
            "out-of-bounds",
            "np.lib.stride_tricks.as_strided(y, [y.size + 1], [4])[:] = 0",
            ["x", "y"],
        ),
        (
            "wrong-value",
            "return np.lib.stride_tricks.as_strided(x, x.shape, [4 * x.shape[1], 4]) * 2",
            ["x"],
        ),
        ("crash", "assert x.ctypes.data % 16 == 0; return x * 2", ["x"]),
    ],
)
def test_each_kind_of_fault_is_found(cli, kind, body, args):
    set_up(cli, body, args=args)
    cli.finding(kind)


@pytest.mark.parametrize("crash", ["ctypes.string_at(0)", "os._exit(7)", "1 / 0"])
def test_a_crash_costs_one_case(cli, crash):
    set_up(cli, f"return {crash} if x.shape[1] == 3 else x * 2")
    target = cli.fuzz(1)
    assert target["cases"] == 300
    assert [(f["kind"], f["dims"]) for f in target["findings"]] == [
        ("crash", {"rows": 1, "cols": 3})
    ]


def test_a_hang_costs_one_case(cli):
    set_up(cli, "while x.shape[1] == 40: pass\n    return x * 2")
    target = cli.fuzz(1, runs=110)
    assert [(f["kind"], f["dims"]["cols"]) for f in target["findings"]] == [("hang", 40)]
    assert target["cases"] > 100


def test_torch_gets_views_with_offsets(cli):
    set_up(
        cli,
        "return x.as_strided(x.shape, x.stride(), x.storage_offset() // 4 * 4) * 2",
        arrays="torch",
    )
    assert cli.finding("wrong-value")["starts"]["x"] == 1


def test_jax_says_that_it_has_no_views(cli):
    set_up(cli, "return x.at[0].multiply(2).at[1:].multiply(2)", arrays="jax")
    assert "starts and strides" in str(cli.fuzz(0, runs=5)["not_checked"])


SOFTMAX = "e = np.exp(x - {}); return e / e.sum(-1, keepdims=True)"


def test_a_traced_reference_stands_for_the_spec(cli):
    reference = "def ref(x): import torch; return torch.softmax(x, -1)"
    set_up(
        cli, SOFTMAX.format("x.max(-1, keepdims=True)"), 'reference = "k.py:ref"', more=reference
    )
    assert cli.fuzz(0)["oracle"] == "traced"
    set_up(cli, SOFTMAX.format(0), 'reference = "k.py:ref"', more=reference)
    found = cli.finding("wrong-value")
    assert (found["meets"], found["dims"]) == ("none", {"rows": 1, "cols": 1})


def test_an_untraceable_reference_is_rerun_and_called_weaker(cli):
    reference = "def ref(x): x = np.asarray(x); x -= x.max(-1, keepdims=True); " + SOFTMAX.format(
        "x.max(-1, keepdims=True)"
    )
    set_up(
        cli, SOFTMAX.format("x.max(-1, keepdims=True)"), 'reference = "k.py:ref"', more=reference
    )
    assert cli.fuzz(0, says="weaker")["oracle"] == "float64"
    set_up(
        cli,
        "return ref(x.astype(np.float16)).astype(np.float32)",
        'reference = "k.py:ref"',
        more=reference,
    )
    cli.finding("wrong-value", says="weaker")


def test_a_reference_that_cannot_run_in_float64_gives_no_pass(cli):
    reference = "def ref(x): assert np.asarray(x).dtype == np.float32; return x * 2"
    set_up(cli, "return x * 2", 'reference = "k.py:ref"', more=reference)
    cli.fuzz(3, says="failed in float64")


def test_a_loosened_contract_shows(cli):
    set_up(cli, "return x * 2", 'spec = "y = x * 2"\ncontract = "fast"')
    assert "looser than standard" in cli.fuzz(0, says="looser than standard")["loosened"][0]


@pytest.mark.parametrize(
    "old, new, cause",
    [
        ("k.py:f", "k.py:g", "t.toml:10: "),
        ("k.py:f", "no.py:f", "there is no file"),
        ("k.py:f", "k.py", "expected file.py:name"),
        ("k.py:f", "no_such_module:f", "No module named"),
        ('"numpy"', '"cupy"', "expected numpy, torch or jax"),
        ("['x']", "[]", "x is not in args"),
        ("['x']", "['x', 'z']", "unknown dimension 'z'"),
    ],
)
def test_a_mistake_in_the_file_is_named(cli, old, new, cause):
    set_up(cli, "return x * 2")
    cli.write("t.toml", (cli.folder / "t.toml").read_text().replace(old, new))
    cli.fuzz(2, says=cause)


def test_two_targets_with_modules_of_one_name_each_get_their_own(cli):
    for name, factor in (("right", 2), ("wrong", 3)):
        (cli.folder / name).mkdir()
        cli.write(f"{name}/k.py", f"def f(x): return x * {factor}")
        target = TARGET.format(top='spec = "y = x * 2"', arrays="numpy", args=["x"])
        cli.write(f"{name}/{name}.toml", target.replace("k.py:f", "k:f"))
    cli(1, "conform", "right/right.toml", "wrong/wrong.toml", says="PASS  right")


def test_fixed_strides_are_passed_and_survive_shrinking(cli):
    target = """
        spec = "y = x"
        [dims]
        m = [1, 9]
        n = [1, 9]
        [tensors]
        x = { dtype = "f32", shape = ["m", "n"], strides = [1, "m + 2"] }
        y = { dtype = "f32", shape = ["m", "n"] }
        [python]
        function = "k.py:f"
        arrays = "numpy"
    """
    cli.write("t.toml", target)
    checks = "def f(x):\n    assert x.strides == (4, 4 * len(x) + 8)\n"
    cli.write("k.py", checks + "    return x.copy()")
    cli.fuzz(0)
    cli.write("k.py", checks + "    return x + 1 if len(x) > 2 and x.shape[1] > 3 else x.copy()")
    assert cli.finding("wrong-value", says="x has strides [1, 5]")["dims"] == {"m": 3, "n": 4}
    for strides, cause in [("[1]", "one stride for each"), ('[1, "k"]', "unknown dimension 'k'")]:
        cli.write("t.toml", target.replace('[1, "m + 2"]', strides))
        cli.fuzz(2, says=cause)
