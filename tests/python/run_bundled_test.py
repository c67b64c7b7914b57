"""The bundled kernels under `kerncheck run`, where no target file tells the checkers what is meant.

Each program is a finding as `repro --emit` writes it. With --bare it makes one launch on exact
allocations, and judges nothing itself."""

import re
import shutil

import pytest
from conftest import BINARY, ROOT
from programs import Ran, run

pytestmark = pytest.mark.nightly

# Only a spec says which tensors are inputs and outputs, and what their values must be.
NEEDS_A_SPEC = {"wrong-value", "write-to-input", "unwritten-output"}


BARE_LAUNCH = "run(launch, launch.tensors, 0, 0);"
# A racy or undefined value counts once the host reads it, as any real program would.
LAUNCH_AND_READ = """
for (const Placed& one : run(launch, launch.tensors, 0, 0)) {
  uint64_t bits;
  for (const int64_t at : one.offsets)
    cudaMemcpy(&bits, one.first + at, one.tensor.format.bytes, cudaMemcpyDeviceToHost);
}"""


def launch_bare(folder, status, found):
    Ran(folder, 1, [BINARY, "repro", "found/" + found["file"], "--emit", "bug.cu"])
    program = (folder / "bug.cu").read_text()
    assert BARE_LAUNCH in program
    (folder / "bug.cu").write_text(program.replace(BARE_LAUNCH, LAUNCH_AND_READ))
    command = next(line for line in (folder / "bug.cu").read_text().splitlines() if "nvcc" in line)
    return run(folder, status, "sh", "-c", f"{command.removeprefix('//')} --bare")


def findings_of(folder, target):
    words = [
        BINARY,
        "fuzz",
        target,
        "--seed",
        "1",
        "--time",
        "60",
        "--fail-fast",
        "--device",
        "cpu",
    ]
    found = Ran(folder, 1, words).findings
    (folder / "out").rename(folder / "found")
    return found


@pytest.mark.parametrize("target", sorted(ROOT.glob("kernels/faults/*.toml")), ids=lambda p: p.stem)
def test_a_fault_that_needs_no_oracle_is_found(tmp_path, target):
    found = findings_of(tmp_path, target)[0]
    if found["kind"] in NEEDS_A_SPEC:
        pytest.skip(f"its finding is {found['kind']}")
    assert found["kind"] in launch_bare(tmp_path, 1, found).kinds


@pytest.mark.parametrize("target", sorted(ROOT.glob("kernels/*.toml")), ids=lambda p: p.stem)
def test_a_correct_kernel_stays_clean(tmp_path, target):
    """A false spec gives the finding, and fixed sizes keep it from shrinking to nothing."""
    shutil.copytree(ROOT / "kernels", tmp_path / "kernels")
    text = re.sub(r'(\w+ = )([^"\n]*)(\n?"+\n+\[dims)', r"\1(\2) * 0 + 77\3", target.read_text())
    text = re.sub(
        r"^(?!block|grid)(\w+) = \[\d+, (\d+)\]",
        lambda m: f"{m[1]} = {min(int(m[2]), 70)}",
        text,
        flags=re.M,
    )
    # A quantizer's result cannot be added to, so its scales get another range.
    text = re.sub(r"\((quantize.*)\) \* 0 \+ 77", r"\1", text).replace(
        "to='f8e4m3fn'", "to='f8e5m2'"
    )
    (tmp_path / "kernels" / target.name).write_text(text)
    found = findings_of(tmp_path, f"kernels/{target.name}")[0]
    assert found["kind"] == "wrong-value"
    launch_bare(tmp_path, 0, found)
