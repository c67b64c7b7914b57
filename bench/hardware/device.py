"""A driver in a child process, which is replaced after a fault, a crash or a hang."""

import multiprocessing
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from multiprocessing.connection import Connection
from typing import Any

from bench.hardware.driver import Driver, DriverError, Identity
from bench.hardware.form import Dialect, Form
from bench.hardware.formats import Words

BATCH = 64
Job = tuple[Form, Words]


class Refused(str):
    """Why a device would not load a form."""


class Failed(str):
    """Why a form that loaded gave no answer."""


Answer = Words | Refused | Failed


def _answers(driver: Driver, dialect: Dialect, jobs: Sequence[Job]) -> Iterator[Answer]:
    try:
        module = driver.load(dialect.module([form for form, _ in jobs]))
    except DriverError as error:
        if len(jobs) == 1:
            yield Refused(error)
        else:
            for half in (jobs[: len(jobs) // 2], jobs[len(jobs) // 2 :]):
                yield from _answers(driver, dialect, half)
        return
    for i, (form, operands) in enumerate(jobs):
        try:
            function = driver.function(module, f"k{i}")
        except DriverError as error:
            yield Refused(error)
        else:
            yield driver.run(function, form, operands)


@dataclass(frozen=True)
class Device:
    library: str
    model: str | None = None  # Whose tensor cores the stand-in is to have.
    patience: float = 60  # In seconds, for one answer, and so for compiling one batch.

    def _serve(self, work: Callable[[Driver], Iterator[Any]], pipe: Connection) -> None:
        if self.model:
            os.environ["KERNCHECK_FAKE_GPU"] = self.model
        try:
            for result in work(Driver(self.library)):
                pipe.send(result)
        except DriverError as error:
            pipe.send(Failed(error))

    def _results(self, work: Callable[[Driver], Iterator[Any]], count: int) -> list[Any]:
        """What `work` yields in a new child: `count` results, or fewer that end in a failure."""
        reader, writer = multiprocessing.Pipe(duplex=False)
        child = multiprocessing.get_context("fork").Process(target=self._serve, args=(work, writer))
        child.start()
        writer.close()
        results: list[Any] = []
        try:
            while len(results) < count and not (results and isinstance(results[-1], Failed)):
                ready = reader.poll(self.patience)
                results.append(reader.recv() if ready else Failed("it hung"))
        except EOFError:
            results.append(Failed("the driver crashed"))
        finally:
            child.kill()
            child.join()
            reader.close()
        return results

    def identity(self) -> Identity:
        found = self._results(lambda driver: iter([driver.identity()]), 1)[0]
        if not isinstance(found, Identity):
            raise DriverError(found)
        return found

    def run(self, dialect: Dialect, jobs: Sequence[Job]) -> list[Answer]:
        answers: list[Answer] = []

        def the_rest(driver: Driver) -> Iterator[Answer]:
            driver.reserve([form for form, _ in jobs])
            for start in range(len(answers), len(jobs), BATCH):
                yield from _answers(driver, dialect, jobs[start : start + BATCH])

        while len(answers) < len(jobs):
            answers += self._results(the_rest, len(jobs) - len(answers))
        return answers
