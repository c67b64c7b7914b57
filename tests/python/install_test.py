"""Both installs, run outside the checkout."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from conftest import BINARY, ROOT

# No nvcc, no Python environment and no compile cache.
BARE = {"PATH": "/usr/bin:/bin", "XDG_CACHE_HOME": "cache"}


def run(*command, cwd, status=0, env=None):
    done = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True)
    assert done.returncode == status, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stdout


def does_the_main_job(program, folder, env):
    def kerncheck(status, *args):
        return run(program, *args, cwd=folder, status=status, env=env)

    for name in ("add_bias.cu", "add_bias.toml"):
        shutil.copy(ROOT / "kernels/faults" / name, folder)
    assert "misaligned" in kerncheck(1, "fuzz", "add_bias.toml", "--fail-fast", "--device", "cpu")
    (finding,) = (folder / "out/findings").iterdir()
    kerncheck(1, "repro", finding, "--emit", "bug.cu")
    assert "int main" in (folder / "bug.cu").read_text()
    (folder / "k.py").write_text("def f(x):\n    return x[::-1] + 1")
    flags = ("--candidate", "k.py:f", "--spec", "y = x + 1", "--shapes", "[(4,)]")
    assert "wrong-value" in kerncheck(1, "verify", *flags)
    shutil.copy(ROOT / "tests/programs/mistakes.cu", folder)
    shutil.copy(ROOT / "tests/programs/scenarios.cuh", folder)
    assert "out-of-bounds" in kerncheck(
        1, "run", "--", "sh", "-c", "nvcc -w mistakes.cu && ./a.out overrun"
    )
    bundled = [line.strip() for line in kerncheck(0, "list", "targets").splitlines()]
    (softmax,) = [path for path in bundled if path.endswith("/softmax.toml")]
    assert not (folder / softmax).resolve().is_relative_to(ROOT)
    assert "PASS" in kerncheck(0, "conform", softmax, "--jobs", "2", "--device", "cpu")


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    folder = tmp_path_factory.mktemp("repository")
    for name in run("git", "ls-files", "-co", "--exclude-standard", cwd=ROOT).splitlines():
        if (ROOT / name).exists():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    author = ("-c", "user.name=kerncheck", "-c", "user.email=kerncheck@example.invalid")
    for command in (["init"], ["add", "."], [*author, "commit", "-m", "Copy"]):
        run("git", *command, cwd=folder)
    return folder


@pytest.mark.nightly
def test_a_wheel_from_a_git_url(repository, tmp_path):
    # With the same compiler and paths of the same depth, the build's objects serve again.
    building = os.environ | {
        "CXX": "g++",
        "CMAKE_CXX_COMPILER_LAUNCHER": "ccache",
        "CCACHE_BASEDIR": str(tmp_path),
        "CCACHE_NOHASHDIR": "1",
        "TMPDIR": str(tmp_path),
    }
    pip = (sys.executable, "-m", "pip")
    run(*pip, "wheel", "--no-deps", f"git+file://{repository}", cwd=tmp_path, env=building)
    (wheel,) = tmp_path.glob("*.whl")
    assert any("licences/libmpfr" in name for name in zipfile.ZipFile(wheel).namelist())

    home, work = tmp_path / "my env", tmp_path / "work"
    work.mkdir()
    run(sys.executable, "-m", "venv", "--without-pip", home, cwd=work)
    constraints = ROOT / "scripts/constraints.txt"
    python = home / "bin/python"
    run(*pip, "--python", python, "install", "--no-compile", "-c", constraints, wheel, cwd=work)
    (package,) = home.glob("lib/*/site-packages/kerncheck")
    for binary in (
        package / "bin/kerncheck",
        package / "lib/virtual-gpu/libkerncheck_gpu.so",
        *package.glob("_core*.so"),
    ):
        outside = [line for line in run("ldd", binary, cwd=work).splitlines() if "=> /lib" in line]
        names = {line.split()[0].split(".")[0] for line in outside}
        assert names <= {"libc", "libm", "libgcc_s", "libstdc++"}
    does_the_main_job(home / "bin/kerncheck", work, BARE)
    check = "import kerncheck; kerncheck.check(lambda x: x + x, spec='y = 2 * x', shapes=[(4,)])"
    run(python, "-c", check, cwd=work, env=BARE)
    # This interpreter has PyTorch, and gets the guest package from the wheel.
    guest = (
        "import torch, kerncheck_guest as g; print(torch.ones(2).cuda().sum()); import os; "
        "print(os.path.realpath(g.__file__))"
    )
    said = run(home / "bin/kerncheck", "run", "--", sys.executable, "-c", guest, cwd=work, status=3)
    assert "tensor(2., device='cuda:0')" in said and str(home) in said


def test_a_cmake_package_serves_a_users_googletest(tmp_path):
    prefix, work = tmp_path / "moved prefix", tmp_path / "work"
    run("cmake", "--install", Path(BINARY).parents[1], "--prefix", tmp_path / "first", cwd=tmp_path)
    (tmp_path / "first").rename(prefix)
    shutil.copytree(ROOT / "tests/python/consumer", work)
    env = os.environ | {"KERNCHECK_PYTHON": sys.executable}
    does_the_main_job(prefix / "bin/kerncheck", work, env)
    shutil.copy(ROOT / "kernels/axpy.cu", work)
    shutil.copy(ROOT / "kernels/axpy.toml", work)
    run("cmake", "-B", "build", "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={prefix}", cwd=work)
    run("cmake", "--build", "build", cwd=work)
    assert "0 tests failed out of 2" in run("ctest", "--output-on-failure", cwd=work / "build")
