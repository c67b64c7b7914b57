"""`kerncheck run` on programs in CUDA C++."""

import json
import os
import subprocess
import sys
import time

import jsonschema
import pytest
from conftest import BINARY, ROOT
from programs import NVIDIA, PROGRAMS, Ran, build, line_of, run


@pytest.fixture(scope="module")
def features(tmp_path_factory):
    return build(tmp_path_factory.mktemp("features"), "features.cu")


@pytest.fixture(scope="module")
def mistakes(tmp_path_factory):
    return build(tmp_path_factory.mktemp("mistakes"), "mistakes.cu")


@pytest.mark.parametrize("seed", ["0", "1", "2"])
def test_every_feature_gives_right_results_and_no_finding(tmp_path, features, seed):
    ran = run(tmp_path, 0, features, flags=["--seed", seed])
    assert "thread 1 of two has 1.50" in ran.output
    assert ran.targets["use_variables"]["cases"] == 2 and "command" not in ran.targets


@pytest.mark.parametrize(
    "arch, says",
    [
        ("sm_80", "sm_80 has 108 multiprocessors, 166912 shared bytes and 8 blocks"),
        ("sm_86", "sm_86 has 72 multiprocessors, 101376 shared bytes and 6 blocks"),
    ],
)
def test_properties_follow_the_architecture(tmp_path, features, arch, says):
    assert says in run(tmp_path, 3, features, "properties", flags=["--arch", arch]).output


@pytest.mark.parametrize(
    "scenario, kind, says, replays",
    [
        ("overrun", "out-of-bounds", "byte 124 of allocation 1, which has 124", True),
        ("use_after_free", "out-of-bounds", "has been freed", True),
        ("long_copy", "out-of-bounds", "cudaMemcpy reaches 20 bytes", False),
        ("undefined_through_copies", "uninitialized-read", "reaches the host from byte 12", True),
        ("unchecked_launch", "invalid-launch", "nothing checked", False),
        ("two_streams", "race", "on another stream", False),
        ("copy_beside_a_stream", "race", "cudaMemcpy loads it", False),
        ("reads_too_early", "race", "has not waited for cudaMemcpyAsync", False),
        ("refills_too_early", "race", "the host stores to byte 8", False),
        ("racy_value", "race", "the value reaches the host", True),
        ("endless", "hang", "has not ended", True),
        ("failed_assert", "device-assert", "survived", True),
        ("gives_up", "command-failed", "status 7", False),
    ],
)
def test_a_mistake_is_found_and_replays_without_the_program(
    tmp_path, mistakes, scenario, kind, says, replays
):
    ran = run(tmp_path, 1, mistakes, scenario)
    assert ran.kinds == [kind] and says in ran.output
    jsonschema.validate(
        json.loads((tmp_path / "out/report.json").read_text()),
        json.loads((ROOT / "docs/report.schema.json").read_text()),
    )
    again = Ran(tmp_path, 1 if replays else 3, [BINARY, "repro", "out/" + ran.findings[0]["file"]])
    assert (f"{kind}:" if replays else f"kerncheck run -- {mistakes} {scenario}") in again.output


def test_a_finding_names_the_kernels_line_the_launch_and_the_allocation(tmp_path, mistakes):
    ran = run(tmp_path, 1, mistakes, "overrun")
    host = ran.findings[0]["host"]
    assert ran.findings[0]["signature"] == "out-of-bounds:" + line_of("mistakes.cu", "fill's store")
    assert line_of("mistakes.cu", "overrun's launch") in host["called_from"][0]
    assert line_of("mistakes.cu", "overrun's allocation") in host["allocated_at"][0]
    for report in "index.html", "junit.xml", "summary.md":
        assert "out-of-bounds" in (tmp_path / "out" / report).read_text()
    assert (
        line_of("mistakes.cu", "the free")
        in run(tmp_path, 1, mistakes, "use_after_free").findings[0]["host"]["freed_at"][0]
    )


def test_the_host_may_use_what_a_copy_leaves_alone(tmp_path, mistakes):
    assert run(tmp_path, 0, mistakes, "uses_the_other_half").targets["twice"]["cases"] == 1


def test_unwritten_bytes_are_only_a_note(tmp_path, mistakes):
    assert (
        "bytes that nothing wrote reached the host"
        in run(tmp_path, 0, mistakes, "undefined_but_discarded").output
    )


@pytest.mark.parametrize("scenario", ["overrun", "long_copy"])
def test_a_baseline_accepts_a_finding(tmp_path, mistakes, scenario):
    run(
        tmp_path,
        0,
        "sh",
        "-c",
        f"{mistakes} {scenario}; {mistakes} timing_loop",
        flags=["--baseline", "known.toml", "--update-baseline"],
    )
    assert (
        "KNOWN"
        in run(
            tmp_path,
            0,
            "sh",
            "-c",
            f"{mistakes} {scenario}; {mistakes} timing_loop",
            flags=["--baseline", "known.toml"],
        ).output
    )
    run(tmp_path, 1, mistakes, "two_streams", flags=["--baseline", "known.toml"])


def test_kernels_can_be_picked_and_launches_capped(tmp_path, mistakes):
    ran = run(tmp_path, 0, mistakes, "undefined_but_discarded", flags=["--kernel", "tw*"])
    assert list(ran.targets) == ["twice"] and "fill ran unchecked" in ran.output
    run(tmp_path, 3, mistakes, "overrun", flags=["--kernel", "twice"])
    assert (
        run(tmp_path, 0, mistakes, "timing_loop", flags=["--max-launches", "3"]).targets["twice"][
            "cases"
        ]
        == 3
    )


def test_what_cannot_be_checked_is_named(tmp_path, mistakes):
    assert "lacks cudaIpcGetMemHandle" in run(tmp_path, 3, mistakes, "missing_call").output
    assert "no kernel was launched" in run(tmp_path, 3, "true").output
    assert "cannot run nothing-here" in run(tmp_path, 2, "nothing-here").output
    assert "sm_80" in run(tmp_path, 2, "true", flags=["--arch", "sm_12"]).output


def test_builds_that_do_not_suit_are_told_how_to_rebuild(tmp_path):
    (tmp_path / "k.cu").write_text(
        "__global__ void k() {}\nint main() { k<<<1, 1>>>(); return cudaDeviceSynchronize(); }\n"
    )
    subprocess.run(
        ["nvcc", "-c", "-gencode=arch=compute_80,code=sm_80", "k.cu"], cwd=tmp_path, check=True
    )
    toolkit = os.path.dirname(os.path.realpath(subprocess.getoutput("command -v nvcc")))
    subprocess.run(["nvcc", "k.o", "-o", "static", f"-L{toolkit}/../lib"], cwd=tmp_path, check=True)
    assert "nvcc -cudart shared" in run(tmp_path, 3, "./static").output
    assert "has no PTX of k" in run(tmp_path, 3, "sh", "-c", "nvcc k.o && ./a.out").output
    run(
        tmp_path,
        0,
        "sh",
        "-c",
        "nvcc -cubin -arch=sm_90 k.cu && nvcc -rdc=true -cudart static -gencode "
        "arch=compute_80,code=sm_80 k.cu && ./a.out",
    )


def test_nothing_outlives_the_run(tmp_path):
    run(tmp_path, 3, "sh", "-c", "setsid sleep 60 >/dev/null 2>&1 & echo $! > pid")
    time.sleep(0.1)
    assert not os.path.exists("/proc/" + (tmp_path / "pid").read_text().strip())


def test_cublas_nvrtc_and_the_driver(tmp_path):
    flags = [
        "-Xcompiler",
        f"-idirafter,{NVIDIA}/include",
        "-lcublas",
        "-lcublasLt",
        "-lcuda",
        f"-L{NVIDIA}/lib",
        "-l:libnvrtc.so.13",
        f"-Xlinker=-rpath={NVIDIA}/lib",
    ]
    program = build(tmp_path, "libraries.cu", *flags)
    assert run(tmp_path, 0, program).targets["square"]["cases"] == 2
    assert run(tmp_path, 1, program, "wrong_product_of_unwritten").kinds == ["uninitialized-read"]


def test_thrust_and_cub(tmp_path):
    ran = run(tmp_path, 0, build(tmp_path, "cccl.cu"))
    for part in "RadixSort", "MergeSort", "Scan", "Reduce", "Select", "Histogram":
        assert any(part in name for name in ran.targets), ran.output


@pytest.mark.nightly
def test_cutlass(tmp_path):
    include = NVIDIA.parents[1] / "cutlass_library/source/include"
    assert (
        run(tmp_path, 0, build(tmp_path, "cutlass_gemm.cu", f"-I{include}")).targets["Kernel"][
            "cases"
        ]
        == 2
    )


@pytest.mark.nightly
def test_a_program_built_against_cuda_12(tmp_path):
    """CUDA 12's runtime has other versions of its symbols, and another layout of the device's
    properties."""
    cuda_12 = next((ROOT / ".venv/cuda12").glob("lib/python3*/site-packages/nvidia"))
    source = PROGRAMS / "cuda_12.cpp"
    subprocess.run(
        [
            "g++",
            source,
            f"-I{cuda_12}/cuda_runtime/include",
            f"-I{cuda_12}/cuda_nvcc/include",
            f"-L{cuda_12}/cuda_runtime/lib",
            "-l:libcudart.so.12",
        ],
        cwd=tmp_path,
        check=True,
    )
    assert "12090 8.0 108 166912 1410000 1 42" in run(tmp_path, 3, "./a.out").output


def test_nvidia_smi_names_the_virtual_gpu(tmp_path):
    query = "nvidia-smi --query-gpu=name,compute_cap,memory.total --format=csv,noheader"
    ran = run(tmp_path, 3, "sh", "-c", f"nvidia-smi && {query}", flags=["--arch", "sm_89"])
    assert "NVIDIA L4, 8.9, 24576 MiB" in ran.output


def test_nvml_names_the_gpu(tmp_path):
    script = """
import ctypes
nvml, device, major, minor = ctypes.CDLL("libnvidia-ml.so.1"), *(ctypes.c_long() for _ in "abc")
assert nvml.nvmlInit_v2() == nvml.nvmlDeviceGetHandleByIndex_v2(0, ctypes.byref(device)) == 0
nvml.nvmlDeviceGetCudaComputeCapability(device, ctypes.byref(major), ctypes.byref(minor))
print("capability", major.value, minor.value)
"""
    ran = run(tmp_path, 3, sys.executable, "-c", script, flags=["--arch", "sm_89"])
    assert "capability 8 9" in ran.output


@pytest.mark.parametrize(("machine_code", "status"), [("80", 0), ("90", 3)])
def test_later_ptx_stands_in_for_machine_code_that_the_gpu_would_run(
    tmp_path, machine_code, status
):
    (tmp_path / "k.cu").write_text("__global__ void k() {}\nint main() { k<<<1, 1>>>(); }\n")
    flags = [f"-gencode=arch=compute_{machine_code},code=sm_{machine_code}"]
    flags += ["-gencode=arch=compute_90,code=compute_90", "-cudart=shared"]
    run(tmp_path, 3, "env", "-u", "NVCC_APPEND_FLAGS", "nvcc", *flags, "k.cu", "-o", "k")
    says = "has no PTX of k for sm_80" if status else "its PTX for sm_90 was checked"
    assert says in run(tmp_path, status, "./k").output
