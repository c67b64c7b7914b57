"""A pytest plugin that keeps a package's tests at their smaller sizes, and counts their outcomes.

A test's size is the product of the whole numbers among its parameters. Of those within --max-size,
each test function keeps --per-function, drawn with a fixed seed."""

import collections
import math
import random
import signal
from collections.abc import Generator
from typing import Any

import pytest

from kerncheck_guest import control

outcomes: collections.Counter[str] = collections.Counter()


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--max-size", type=float, default=1e5)
    parser.addoption("--per-function", type=int, default=4)
    parser.addoption("--max-seconds", type=int, default=60)


def size_of(value: Any) -> int:
    if isinstance(value, (list, tuple)):
        return math.prod(map(size_of, value))
    return max(value, 1) if type(value) is int else 1


def pytest_collection_modifyitems(config: pytest.Config, items: list[Any]) -> None:
    by_function = collections.defaultdict(list)
    for item in items:
        if (
            hasattr(item, "callspec")
            and 1 < size_of(list(item.callspec.params.values())) <= config.option.max_size
        ):
            by_function[item.path, item.originalname].append(item)
    chooser = random.Random(0)
    items[:] = [
        item
        for small in by_function.values()
        for item in chooser.sample(small, min(len(small), config.option.per_function))
    ]


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, Any, None]:
    signal.signal(signal.SIGALRM, lambda *_: pytest.fail("it ran out of time"))
    signal.alarm(item.config.option.max_seconds)
    before = control.launches()
    yield
    signal.alarm(0)
    item.user_properties.append(("launches", control.launches() - before))


def pytest_runtest_logreport(report: pytest.TestReport) -> None:
    if report.when == "call" and dict(report.user_properties).get("launches"):
        is_finding = "kerncheck repro" in str(report.longrepr) + str(report.sections)
        outcomes["had a finding" if is_finding else report.outcome] += 1


def pytest_terminal_summary(terminalreporter: Any) -> None:
    terminalreporter.write_line(
        f"of {outcomes.total()} tests that launched a kernel: {dict(outcomes)}"
    )
    if outcomes["passed"] > 0.9 * outcomes.total():
        terminalreporter.write_line("most of them passed")
