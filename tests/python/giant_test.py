"""Cases past 2^31 elements, of which only some blocks run."""

import json

import jsonschema
import pytest
from conftest import BINARY, ROOT
from programs import PROGRAMS, Ran, line_of, pytest_on_gpu


def fuzz(
    folder,
    status,
    kernel,
    spec="y = 2 * x",
    y='shape = ["rows", "cols"]',
    more="",
    grid='"rows"',
    args='"cols"',
    cols=1024,
):
    (folder / "k.toml").write_text(f"""
spec = "{spec}"
[dims]
rows = [1, 8000000]
cols = {cols}
[tensors]
x = {{ dtype = "f32", shape = ["rows", "cols"] }}
y = {{ dtype = "f32", {y} }}
{more}
[cuda]
source = "{PROGRAMS}/giant.cu"
kernel = "{kernel}"
grid = [{grid}]
block = [128]
args = ["y", "x", {args}]
""")
    return Ran(
        folder, status, [BINARY, "fuzz", "k.toml", "--runs", "20", "--seed", "1", "--fail-fast"]
    )


@pytest.mark.parametrize(
    "kernel, spec, kind, rows, memory",
    [
        ("scale_rows<int>", "y = 2 * x", "out-of-bounds", 2**21 + 1, "16.0"),
        ("scale_rows<unsigned>", "y = 2 * x", "wrong-value", 2**22 + 1, "32.0"),
        ("copy_rows<unsigned>", "y = x", "wrong-value", 2**22 + 1, "32.0"),
        ("fill_rows<unsigned>", "y = 0 * x + 1", "wrong-value", 2**22 + 1, "32.0"),
        ("bounded_rows<int>", "y = 2 * x", "unwritten-output", 2**21, "16.0"),
    ],
)
def test_an_overflow_shrinks_to_where_it_first_wraps_and_replays(
    tmp_path, kernel, spec, kind, rows, memory
):
    ran = fuzz(tmp_path, 1, kernel, spec)
    [found] = ran.findings
    product = line_of("giant.cu", kernel.partition("<")[0] + "' product")
    assert (found["kind"], found["dims"]["rows"]) == (kind, rows), ran.output
    assert f"the multiplication at {product} overflows 32 bits" in found["hint"]
    assert f"a real run needs {memory} GiB" in ran.output
    saved = tmp_path / "out" / found["file"]
    assert saved.stat().st_size < 100_000
    assert kind in Ran(tmp_path, 1, [BINARY, "repro", saved]).output
    assert "giant case" in Ran(tmp_path, 2, [BINARY, "repro", saved, "--emit", "bug.cu"]).output
    target = tmp_path / "k.toml"
    target.write_text(target.read_text().replace(kernel, kernel.partition("<")[0] + "<long long>"))
    Ran(tmp_path, 0, [BINARY, "repro", saved])


@pytest.mark.parametrize("kernel", ["scale_rows<long long>", "hashed_rows"])
def test_a_pass_says_what_was_sampled_and_keeps_that_through_a_merge(tmp_path, kernel):
    giant = fuzz(tmp_path, 0, kernel).targets["k"]["giant"]
    assert giant["largest"]["rows"] == 8000000 and giant["judged"] > 100 and not giant["left_out"]
    Ran(tmp_path, 0, [BINARY, "report", "out", "--out", "merged"])
    merged = json.loads((tmp_path / "merged/report.json").read_text())
    jsonschema.validate(merged, json.loads((ROOT / "docs/report.schema.json").read_text()))
    assert merged["targets"][0]["giant"] == giant


def test_an_unsigned_offset_is_right_below_2_to_the_32(tmp_path):
    assert fuzz(tmp_path, 0, "scale_rows<unsigned>", cols=512).targets["k"]["giant"]["judged"] > 100


@pytest.mark.parametrize(
    "kernel, options, says",
    [
        ("grid_stride", {"grid": "4", "args": '"rows * cols"'}, "too much of the tensors"),
        (
            "chained_rows",
            {
                "more": 'done = { dtype = "i32", shape = [1], init = 0, scratch = true }',
                "args": '"cols", "done"',
            },
            "wait for each other",
        ),
        (
            "sum_columns",
            {"spec": "y = sum(x, axis=0)", "y": 'shape = ["cols"], init = 0'},
            "through atomics",
        ),
    ],
)
def test_a_kernel_that_cannot_be_sampled_is_named_and_raises_no_alarm(
    tmp_path, kernel, options, says
):
    assert any(says in note for note in fuzz(tmp_path, 0, kernel, **options).targets["k"]["notes"])


def test_a_batch_on_grid_y_is_found_where_the_tensors_are_large(tmp_path):
    [found] = fuzz(tmp_path, 1, "batch_on_y", grid='1, "rows"').findings
    assert (found["kind"], found["dims"]["rows"]) == ("invalid-launch", 65536)


def test_launchers_on_the_virtual_gpu(tmp_path):
    assert "9 passed" in pytest_on_gpu(tmp_path, 0, "giant_checks.py").output
