"""scripts/gpu-check. Only the first test involves a real GPU's answers; in the rest the stand-in
driver plays the GPU, so they test the check and not the executor."""

import dataclasses
import itertools
import os
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from conftest import BINARY, ROOT

from bench.hardware import recording as recordings
from bench.hardware.bounds import is_approximate, within_bound
from bench.hardware.compare import differing
from bench.hardware.device import Device, Failed, Refused
from bench.hardware.form import Dialect, Form
from bench.hardware.forms import UNCHECKED, candidates
from bench.hardware.instructions import record, replay
from bench.hardware.operands import EXACT_CASES, operands
from bench.hardware.recording import Recording

BUILD = Path(BINARY).parents[1]
STAND_IN = str(BUILD / "fake_cuda/libcuda.so.1")
FORMS = {form.name: form for form in candidates()}
MMA = "mma.sync.aligned.row.col.m16n8k16.f32.f16.f16.f32"


def test_the_executor_gives_the_hardwares_answers():
    files = sorted(ROOT.glob("corpus/hardware/*.npz"))
    if not files:
        pytest.skip("corpus/hardware has no recording; scripts/gpu-check makes one on a GPU")
    for file in files:
        recording = Recording.load(file)
        assert recording.jobs and not recording.device.is_stand_in, file
        differences = replay(recording, STAND_IN)
        assert not differences, "\n".join([str(file), *differences])


@pytest.fixture(scope="module")
def session():
    """Thins out the opcodes that have thousands of spellings."""
    forms = FORMS.values()
    kept = [f for i, f in enumerate(forms) if f.opcode not in ("set", "setp", "cvt") or i % 23 == 0]
    return record(Device(STAND_IN, "h100"), STAND_IN, kept)


def only(session, *names):
    whole = session.recording
    kept = [i for i, (form, _) in enumerate(whole.jobs) if form.name in names]
    assert len(kept) == len(names)
    jobs, answers = [whole.jobs[i] for i in kept], [whole.answers[i].copy() for i in kept]
    return dataclasses.replace(whole, jobs=jobs, answers=answers)


def test_every_opcode_is_checked_or_has_a_reason(session):
    source = "".join(file.read_text() for file in ROOT.glob("ptx/instructions/*.cpp"))
    entries = re.findall(r'table\["\w+"\]|\{[^{}]*\}\)\s*\{?\s*table\[\w+\]', source)
    assert len(entries) == source.count("table["), "an entry is spelled in a way that this misses"
    opcodes = set(re.findall(r'"(\w+)"', "".join(entries)))
    checked = {form.opcode for form, _ in session.recording.jobs}
    assert opcodes - checked == set(UNCHECKED)
    assert session.unanswered == []


def test_operands_and_answers_line_up(session):
    recording = only(session, "sub.rn.f32", "mul.wide.s16")
    (_, shorts), (_, floats) = recording.jobs
    a, b = shorts.astype(np.int16).astype(np.int32).T
    assert np.array_equal(recording.answers[0][:, 0], (a * b).astype(np.uint32))
    a, b = floats.astype(np.uint32).view(np.float32).T
    with np.errstate(all="ignore"):
        np.testing.assert_array_equal(
            recording.answers[1][:, 0].astype(np.uint32).view(np.float32), a - b
        )
    for pair in itertools.product([0, 1 << 31, 1, 0x7F7FFFFF, 0xFF800000, 0x7FC00000], repeat=2):
        assert (floats == pair).all(1).any()


def test_a_wmma_form_multiplies_its_matrices(session):
    recording = only(session, "wmma.mma.sync.aligned.row.col.m16n16k16.f32.f16 c row shared")

    def matrix(words, dtype):
        return np.ascontiguousarray(words[:32].T, np.uint32).view(dtype).reshape(16, 16)

    a, b, c = (matrix(part, np.float16) for part in np.hsplit(recording.jobs[0][1], 3))
    assert np.array_equal(matrix(recording.answers[0], np.float32), a @ b.T + c)


def test_the_executors_approximations_are_within_the_bounds(session):
    results = zip(session.recording.jobs, session.recording.answers, strict=True)
    within = {f.name: within_bound(f, o, a).all() for (f, o), a in results if is_approximate(f)}
    assert len(within) > 25 and [name for name in within if not within[name]] == []


def test_a_recording_replays_and_a_changed_answer_is_caught(session, tmp_path, monkeypatch):
    names = ("addc.cc.u64", "fma.rn.f16x2", "activemask.b32", "vote.sync.all.pred", MMA)
    only(session, *names).save(tmp_path / "gpu.npz")
    recording = Recording.load(tmp_path / "gpu.npz")
    assert recording.device == session.recording.device and replay(recording, STAND_IN) == []
    for answers in recording.answers:
        answers[2, -1] ^= 1
    differences = replay(recording, STAND_IN)
    assert sorted(text.partition(": 1 of")[0] for text in differences) == sorted(names)
    assert f"case 2: 0x{recording.jobs[1][1][2, 0]:08x}" in differences[1]
    monkeypatch.setattr(recordings, "FORMAT", 2)
    with pytest.raises(ValueError, match="has format 1"):
        Recording.load(tmp_path / "gpu.npz")


def test_a_form_that_the_executor_has_lost_is_caught(session):
    recording = only(session, "mov.b32")
    recording.jobs[0] = (Form("lost.b32", "lost.b32 >b32, <b32;", 128), recording.jobs[0][1])
    assert replay(recording, STAND_IN)[0].startswith("lost.b32: on the executor")


ONE, TWO, THREE, THIRD, NAN = 0x3F800000, 0x40000000, 0x40400000, 0x3EAAAAAB, 0x7FFFFFFF
NAN64 = 0x7FF8 << 48


@pytest.mark.parametrize(
    "name, inputs, ours, allowed, caught",
    [
        ("rcp.approx.f32", [THREE], THIRD, THIRD - 1, THIRD + 2),
        ("div.full.f32", [ONE, THREE], THIRD, THIRD + 2, THIRD + 3),
        ("div.approx.f32", [ONE, 0x7F000000], 0, 0, 0x00400000),
        ("sqrt.approx.f32", [ONE], ONE, ONE + 1, ONE + 2),
        ("ex2.approx.ftz.f32", [0xC3000000], 0, 0, 0x00200000),
        ("ex2.approx.f32", [0], ONE, ONE, ONE + 1),
        ("lg2.approx.f32", [TWO], ONE, ONE + 2, ONE + 3),
        ("sin.approx.f32", [0x40490FDB], 0xB3BBBD2E, 0x35000000, 0x35800000),
        ("cos.approx.f32", [0x7F800000], NAN, NAN - 1, ONE),
        ("tanh.approx.f16x2", [0x4C004C00], 0x3C003C00, 0x3BFF3C00, 0x3BFE3C00),
        ("rcp.approx.ftz.f64", [1 << 62], 0x3FE << 52, 0x3FE00001 << 32, 0x3FE << 52 | 1),
        ("add.f32", [NAN, ONE], NAN, 0xFFC00000, 0x7F800000),
        ("add.f32", [0, 0], 0, 0, 1 << 31),
        ("add.f16x2", [0x7FFF0000, 0], 0x7FFF0000, 0x7E000000, 0x7E000001),
        ("add.f64", [NAN64 | 5, 0], NAN64 | 5, 1 << 63 | NAN64 | 5, NAN64),
        ("min.NaN.f32", [NAN, ONE], NAN, NAN, 0x7FC00000),
        ("mov.f32", [NAN], NAN, NAN, 0x7FC00000),
    ],
)
def test_only_what_the_isa_leaves_open_may_differ(name, inputs, ours, allowed, caught):
    form = dataclasses.replace(FORMS[name], cases=2)
    tables = ([inputs] * 2, [[ours]] * 2, [[allowed], [caught]])
    inputs, ours, theirs = (np.array(table, np.uint64) for table in tables)
    assert differing(form, inputs, ours, theirs, "sm_90").tolist() == [False, True]
    assert differing(form, inputs, theirs, ours, "sm_90").tolist() == [False, True]


def test_unspecified_results_are_not_compared():
    def compared(name, architecture):
        form = FORMS[name]
        zeros = np.zeros((form.cases, len(form.outputs)), np.uint64)
        inputs = operands(form.inputs, form.cases)
        return inputs, differing(form, inputs, zeros, zeros + 1, architecture)

    inputs, wrong = compared("rem.u32", "sm_90")
    assert not wrong.all() and np.array_equal(wrong, inputs[:, 1] != 0)
    assert compared(MMA, "sm_90")[1].all() and compared(MMA, "sm_86")[1].sum() == EXACT_CASES


def test_a_device_carries_on_after_a_refusal_a_fault_and_a_hang():
    texts = ("", "unknown.b32 %a0;", "trap;", "", "ever: bra ever;", "")
    forms = [Form("mov.b32", f"mov.b32 >b32, <b32; {text}", 32) for text in texts]
    inputs = operands(("b32",), 32)
    answers = Device(STAND_IN, patience=1).run(
        Dialect("sm_80", "8.0"), [(f, inputs) for f in forms]
    )
    assert [type(answers[i]) for i in (1, 2, 4)] == [Refused, Failed, Failed]
    assert all(np.array_equal(answers[i], inputs) for i in (0, 3, 5))


def gpu_check(cli, *arguments, **environment):
    command = [ROOT / "scripts/gpu-check", "--build", BUILD, *arguments]
    options = {"cwd": cli.folder, "env": os.environ | environment, "text": True}
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, **options)
    return done.returncode, done.stdout


def test_the_script_says_when_there_is_no_gpu(cli):
    status, output = gpu_check(cli, CUDA_VISIBLE_DEVICES="")
    assert status == 3 and "no GPU to run on" in output


@pytest.mark.parametrize(
    "top, status, says", [(2, 0, "same   k: cpu pass"), (3, 1, "DIFFER k: cpu fail, gpu pass")]
)
def test_the_script_compares_verdicts_and_saves_answers(cli, top, status, says):
    # A GPU cannot see a stray load whose value is dropped.
    cli.write("k.cu", "__global__ void k(float* y, volatile float* x, int n) "
              "{ if (n == 3) x[n]; for (int i = 0; i < n; ++i) y[i] = x[i]; }")  # fmt: skip
    cli.write(
        "k.toml",
        f"""
        spec = "y = x"
        dims.n = [1, {top}]
        tensors.x = {{ dtype = "f32", shape = ["n"] }}
        tensors.y = {{ dtype = "f32", shape = ["n"] }}
        cuda = {{ source = "k.cu", kernel = "k", grid = [1], block = [1], args = ["y", "x", "n"] }}
        """,
    )
    done = gpu_check(cli, "--only", "^popc", "k.toml", LD_LIBRARY_PATH=str(BUILD / "fake_cuda"))
    assert done[0] == status and says in done[1] and "2 forms in 2048 cases: 0 differ" in done[1], (
        done[1]
    )
    (saved,) = cli.folder.glob("out/gpu-check/*.npz")
    assert Recording.load(saved).device.is_stand_in
