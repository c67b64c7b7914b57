"""Records a GPU's answers to the instruction forms, and replays them on the executor."""

from collections.abc import Sequence
from dataclasses import dataclass

from bench.hardware import assembler
from bench.hardware.compare import describe, differing
from bench.hardware.device import Device, Refused
from bench.hardware.driver import MODELS, DriverError
from bench.hardware.form import Dialect, Form
from bench.hardware.operands import operands
from bench.hardware.recording import Recording

_PTX_VERSIONS = ("9.0", "8.8", "8.7", "8.4", "8.1", "8.0")
_SIMPLEST = Form("mov.b32", "mov.b32 >b32, <b32;", 32)


@dataclass(frozen=True)
class Session:
    recording: Recording
    lacking: list[str]  # The valid forms that the executor does not support.
    unanswered: list[str]  # Those that the GPU refused or faulted on, each with the reason.


def _executor(stand_in: str, dialect: Dialect) -> Device:
    return Device(stand_in, MODELS.get(dialect.architecture, MODELS["sm_90"]))


def _newest_dialect(gpu: Device, architecture: str) -> Dialect:
    """The driver may be older than the toolkit, or newer."""
    job = (_SIMPLEST, operands(_SIMPLEST.inputs, _SIMPLEST.cases))
    for version in _PTX_VERSIONS:
        dialect = Dialect(architecture, version)
        if assembler.knows(dialect) and not isinstance(gpu.run(dialect, [job])[0], str):
            return dialect
    raise DriverError(f"no PTX version for {architecture} suits both ptxas and the driver")


def record(gpu: Device, stand_in: str, candidates: Sequence[Form]) -> Session:
    identity = gpu.identity()
    Device(stand_in).identity()  # Otherwise each form would find out that it is missing.
    dialect = _newest_dialect(gpu, identity.architecture)
    jobs = [(f, operands(f.inputs, f.cases)) for f in assembler.accepted(dialect, candidates)]
    refused = [isinstance(a, Refused) for a in _executor(stand_in, dialect).run(dialect, jobs)]
    lacking = [form.name for (form, _), lacks in zip(jobs, refused, strict=True) if lacks]
    jobs = [job for job, lacks in zip(jobs, refused, strict=True) if not lacks]
    session = Session(Recording(identity, dialect, [], []), lacking, [])
    for job, answer in zip(jobs, gpu.run(dialect, jobs), strict=True):
        if isinstance(answer, str):
            session.unanswered.append(f"{job[0].name}: on the GPU, {answer}")
        else:
            session.recording.jobs.append(job)
            session.recording.answers.append(answer)
    return session


def replay(recording: Recording, stand_in: str) -> list[str]:
    """Describes each form on which the executor differs from the recording."""
    dialect, differences = recording.dialect, []
    answers = _executor(stand_in, dialect).run(dialect, recording.jobs)
    for (form, inputs), ours, theirs in zip(
        recording.jobs, answers, recording.answers, strict=True
    ):
        if isinstance(ours, str):
            differences.append(f"{form.name}: on the executor, {ours}")
        elif (wrong := differing(form, inputs, ours, theirs, dialect.architecture)).any():
            differences.append(describe(form, inputs, ours, theirs, wrong))
    return differences
