"""`kerncheck run` and `pytest --kerncheck` on PyTorch and Triton."""

import re
import sys

import pytest
from programs import PROGRAMS, line_of, pytest_on_gpu, run


@pytest.mark.parametrize(
    "workers", [[], pytest.param(["-n", "2"], id="xdist", marks=pytest.mark.nightly)]
)
def test_each_finding_fails_its_own_test(tmp_path, workers):
    ran = pytest_on_gpu(tmp_path, 1, "pytorch_on_gpu.py", *workers)
    failed = re.findall(r"^FAILED \S*::(\w+)", ran.output, re.M)
    assert len(failed) == 3 and all(name.startswith("test_wrong") for name in failed), ran.output
    assert "3 failed, 6 passed" in ran.output
    assert set(ran.kinds) == {"out-of-bounds", "race"}
    overrun = next(found for found in ran.findings if found["kind"] == "out-of-bounds")
    # Two faults of one load are one finding.
    assert overrun["also_seen_as"] == [f"uninitialized-read:{line_of('launchers.py', 'the load')}"]
    assert overrun["signature"].endswith(line_of("launchers.py", "the load"))
    assert line_of("launchers.py", "the launch") in overrun["host"]["called_from"][0]
    assert "pytorch_on_gpu.py" in overrun["host"]["allocated_at"][0]


def test_a_python_with_no_kerncheck_works_and_the_users_caches_are_left_alone(tmp_path):
    script = f"""
import sys
sys.path[:] = [p for p in sys.path if not p.endswith("/python") or "kerncheck-" in p]
sys.path.append("{PROGRAMS}")
import importlib.util, torch, launchers
assert importlib.util.find_spec("kerncheck") is None
assert launchers.scale(torch.ones(3, device="cuda")).sum() == 6
"""
    run(tmp_path, 0, sys.executable, "-Bc", script, TRITON_CACHE_DIR=str(tmp_path / "cache"))
    assert not (tmp_path / "cache").exists()


def test_a_pytorch_without_cuda_is_told_what_to_install(tmp_path):
    (tmp_path / "torch.py").write_text(
        "__version__ = '2.9+cpu'\nclass version: cuda = None\nimport kerncheck_guest\n"
        "kerncheck_guest.adapt_pytorch()\nraise SystemExit(1)\n"
    )
    assert (
        "pip install --force-reinstall torch"
        in run(tmp_path, 3, sys.executable, "-Bc", "import torch").output
    )


@pytest.mark.nightly
def test_a_small_gpt_trains_under_torch_compile(tmp_path):
    assert (
        sum(
            name.startswith("triton_")
            for name in run(tmp_path, 0, sys.executable, PROGRAMS / "small_gpt.py").targets
        )
        > 20
    )


@pytest.mark.nightly
@pytest.mark.parametrize("file", ["extensions.py", "flash_linear_attention.py"])
def test_released_packages_match_their_references(tmp_path, file):
    assert pytest_on_gpu(tmp_path, 0, file).targets
