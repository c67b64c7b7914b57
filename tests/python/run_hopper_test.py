"""`kerncheck run --arch sm_90`, on what nvcc, Triton, CUTLASS and Pallas compile for an H100."""

import json
import os
import sys
from pathlib import Path

import pytest
from conftest import BINARY, ROOT
from programs import NVIDIA, PROGRAMS, Ran, line_of, run

HOPPER = ["--arch", "sm_90"]
WITH_PLUGIN = {"PYTHONPATH": str(ROOT / ".venv/jax-cuda")}


def build(folder, source, *flags):
    """Building launches nothing, so the run is no pass."""
    words = ["nvcc", "-w", "-std=c++20", "-arch=compute_90a", PROGRAMS / source, "-o", "program"]
    run(folder, 3, *words, *flags, flags=HOPPER)
    return folder / "program"


def run_tests(folder, status, file, chosen, flags=HOPPER, **environment):
    words = [sys.executable, "-m", "pytest", "--kerncheck", "-q", "-rf", "--tb=short"]
    words += ["-p", "no:cacheprovider", "-c", os.devnull, PROGRAMS / file, "-k", chosen]
    return run(folder, status, *words, flags=flags, PYTHONDONTWRITEBYTECODE="1", **environment)


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return build(tmp_path_factory.mktemp("hopper"), "hopper.cu", "-lcuda")


@pytest.mark.parametrize("seed", ["0", "1"])
def test_tensor_maps_clusters_and_dependent_launches(tmp_path, program, seed):
    ran = run(tmp_path, 0, program, flags=[*HOPPER, "--seed", seed])
    assert {"load_box", "store_box", "rotate", "consume"} <= set(ran.targets)
    assert "the driver refused a tensor map: its box on axis 1 is 257" in ran.output


@pytest.mark.parametrize(
    "scenario, kind, lines",
    [
        ("wrong_long_map", "out-of-bounds", ["// the load"]),
        ("wrong_start_within_16_bytes", "misaligned", ["// the load"]),
        ("wrong_count_without_the_fill", "hang", ["// the load", "// the count"]),
        ("wrong_store_before_the_tensor", "async-hazard", []),
        ("wrong_load_before_the_wait", "race", ["// the early load", "// the producer"]),
        ("wrong_store_with_no_wait", "race", ["// the producer"]),
    ],
)
def test_a_mistake_is_found_with_its_lines(tmp_path, program, scenario, kind, lines):
    ran = run(tmp_path, 1, program, scenario, flags=HOPPER)
    assert ran.kinds == [kind]
    assert all(line_of("hopper.cu", comment) in ran.output for comment in lines), ran.output


def test_a_finding_in_a_cluster_replays(tmp_path, program):
    (found,) = run(tmp_path, 1, program, "wrong_exit_before_the_peer", flags=HOPPER).findings
    replayed = Ran(tmp_path, 1, [BINARY, "repro", Path("out", found["file"])])
    assert "a block may exit" in replayed.output


def test_triton(tmp_path):
    ran = run_tests(tmp_path, 0, "triton_hopper.py", "not oracle")
    assert set(ran.targets) == {"by_pointers", "by_descriptors", "by_own_descriptors", "attention"}


@pytest.mark.nightly
@pytest.mark.parametrize("seed", ["0", "1"])
def test_triton_against_the_oracle(tmp_path, seed):
    flags = [*HOPPER, "--seed", seed]
    assert "failed" not in run_tests(tmp_path, 0, "triton_hopper.py", "test", flags).output


def test_pallas(tmp_path):
    ran = run_tests(
        tmp_path, 0, "pallas_hopper.py", "pairs or test_attention or slot", **WITH_PLUGIN
    )
    assert [target["cases"] for target in ran.targets.values()] == [1, 1, 1]


@pytest.mark.nightly
@pytest.mark.parametrize("seed", ["0", "1"])
def test_pallas_against_the_oracle(tmp_path, seed):
    flags = [*HOPPER, "--seed", seed]
    ran = run_tests(tmp_path, 0, "pallas_hopper.py", "not wrong", flags, **WITH_PLUGIN)
    assert "failed" not in ran.output


def test_pallas_stores_on_an_empty_grid_and_past_the_end_of_a_row(tmp_path):
    ran = run_tests(tmp_path, 1, "pallas_hopper.py", "wrong", **WITH_PLUGIN)
    assert ran.kinds == ["uninitialized-read"] and "assert np.float32(64.0) == 0" in ran.output


def test_pallas_without_its_compiler_is_no_pass(tmp_path):
    assert "pip install" in run_tests(tmp_path, 3, "pallas_hopper.py", "edge").output


@pytest.mark.nightly
@pytest.mark.parametrize("function, kinds", [("right", []), ("with_no_commit", ["async-hazard"])])
def test_a_mosaic_kernel_of_ones_own_under_generated_starts(tmp_path, function, kinds):
    (tmp_path / "own.toml").write_text(f"""
        spec = "y = write_slices(y, y_at, 2 * read_slices(x, x_at, size=[8]), size=[8])"
        [tensors]
        x = {{ dtype = "f32", shape = [40, 32] }}
        y = {{ dtype = "f32", shape = [40, 32] }}
        x_at = {{ dtype = "i32", shape = [5] }}
        y_at = {{ dtype = "i32", shape = [5], slices = {{ visits = "any" }} }}
        [python]
        function = "{PROGRAMS}/mosaic_slices.py:{function}"
        arrays = "jax"
        args = ["y", "x", "y_at", "x_at"]
    """)
    words = [BINARY, "fuzz", "own.toml", "--device", "virtual", *HOPPER, "--runs", "200"]
    assert Ran(tmp_path, len(kinds), words, **WITH_PLUGIN).kinds == kinds


@pytest.mark.nightly
def test_pallas_gpu_on_compiled_code(tmp_path):
    words = [BINARY, "fuzz", "pallas-gpu", "--device", "virtual", *HOPPER, "--seed", "1"]
    ran = Ran(tmp_path, 1, [*words, "--runs", "150"], **WITH_PLUGIN)
    assert set(ran.kinds) == {"async-hazard", "hang", "uninitialized-read", "wrong-value"}
    for found in ran.findings:
        dims = found["dims"]
        assert found["kind"] != "hang" or dims["b_delay"] == dims["stages"], json.dumps(found)
        assert found["kind"] != "uninitialized-read" or dims["g2"] == 0, json.dumps(found)


@pytest.mark.nightly
def test_cutlass(tmp_path):
    include = NVIDIA.parents[1] / "cutlass_library/source/include"
    flags = "--expt-relaxed-constexpr", "-DNDEBUG", f"-I{include}"
    gemm = build(tmp_path, "cutlass_hopper.cu", *flags)
    for seed in "012":
        ran = run(tmp_path, 0, gemm, flags=[*HOPPER, "--seed", seed])
        assert ran.targets["device_kernel"]["cases"] == 2
