"""Compares the executor with this machine's GPU, and saves the GPU's answers."""

import argparse
import re
import sys
from functools import partial
from pathlib import Path

from bench.hardware.conformance import verdicts
from bench.hardware.device import Device
from bench.hardware.driver import DriverError
from bench.hardware.forms import candidates
from bench.hardware.instructions import record, replay

ROOT = Path(__file__).parents[2]
AGREE, DIFFER, INCONCLUSIVE = 0, 1, 3


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("scripts/gpu-check", description=__doc__, allow_abbrev=False)
    add = parser.add_argument
    add("targets", nargs="*", type=Path, help="for conform; kernels/*.toml by default")
    add("--build", type=Path, default=ROOT / "build/release", help="use this build, with no set-up")
    add("--only", type=re.compile, metavar="REGEX", help="the forms whose names match")
    add("--out", type=Path, default=Path("out/gpu-check"), help="for the reports")
    return parser.parse_args()


def check_targets(arguments: argparse.Namespace) -> int:
    binary = arguments.build / "bin/kerncheck"
    targets = arguments.targets or sorted(ROOT.glob("kernels/*.toml"))
    cpu, gpu = (
        verdicts(binary, device, targets, ROOT / "corpus", arguments.out / device)
        for device in ("cpu", "gpu")
    )
    for name in cpu | gpu:
        mark = "same" if cpu.get(name) == gpu.get(name) else "DIFFER"
        print(f"{mark:<7}{name}: cpu {cpu.get(name)}, gpu {gpu.get(name)}", flush=True)
    if cpu != gpu:
        return DIFFER
    return INCONCLUSIVE if len(cpu) < len(targets) or "inconclusive" in cpu.values() else AGREE


def check_instructions(arguments: argparse.Namespace, gpu: Device, stand_in: str) -> int:
    forms = [f for f in candidates() if not arguments.only or arguments.only.search(f.name)]
    session = record(gpu, stand_in, forms)
    recording, device = session.recording, session.recording.device
    # Only a real GPU's answers to every form belong in the corpus.
    folder = arguments.out if device.is_stand_in or arguments.only else ROOT / "corpus/hardware"
    path = folder / (re.sub(r"\W+", "-", device.name) + ".npz")
    recording.save(path)
    differences = replay(recording, stand_in)
    for name, lines in (
        ("differences", session.unanswered + differences),
        ("lacking", session.lacking),
    ):
        (arguments.out / f"{name}.txt").write_text("".join(f"{line}\n" for line in lines))
    for problem in session.unanswered + differences:
        print(problem)
    print(
        f"{len(recording.jobs)} forms in {sum(form.cases for form, _ in recording.jobs)} cases: "
        f"{len(differences)} differ. The GPU gave no answer to {len(session.unanswered)} more, and "
        f"the executor lacks {len(session.lacking)} ({arguments.out / 'lacking.txt'}).\n"
        f"The answers are in {path}"
    )
    if differences or session.unanswered:
        return DIFFER
    return AGREE if recording.jobs else INCONCLUSIVE


def main() -> int:
    arguments = parse_arguments()
    gpu, stand_in = Device("libcuda.so.1"), str(arguments.build / "fake_cuda/libcuda.so.1")
    try:
        device = gpu.identity()
    except DriverError as error:
        print(f"gpu-check: no GPU to run on: {error}", file=sys.stderr)
        return INCONCLUSIVE
    print(f"{device.name}, {device.architecture}, driver {device.driver_version}", flush=True)
    statuses = []
    # Time on a GPU is scarce, so a part that cannot run does not stop the other.
    for part in (
        partial(check_targets, arguments),
        partial(check_instructions, arguments, gpu, stand_in),
    ):
        try:
            statuses.append(part())
        except (DriverError, OSError, RuntimeError) as error:
            print(f"gpu-check: {error}", file=sys.stderr)
            statuses.append(INCONCLUSIVE)
    return DIFFER if DIFFER in statuses else max(statuses)


if __name__ == "__main__":
    sys.exit(main())
