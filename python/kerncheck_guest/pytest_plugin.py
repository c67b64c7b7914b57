"""`pytest --kerncheck`. Under `kerncheck run`, each finding also fails the test that met it."""

import os
import sys
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest

from . import control, pytest_state

_PASSED_ON = ("arch", "seed", "out", "baseline", "kernel", "max-launches")


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("kerncheck")
    group.addoption("--kerncheck", action="store_true", help="Run on kerncheck's virtual GPU")
    for name in _PASSED_ON:
        group.addoption(f"--kerncheck-{name}", action="append", help=f"As `kerncheck run --{name}`")


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """The virtual GPU must be there as a process starts, so pytest starts again under `run`."""
    options = early_config.known_args_namespace
    if not options.kerncheck or control.is_active():
        return
    flags = [
        f"--{name}={value}"
        for name in _PASSED_ON
        for value in getattr(options, "kerncheck_" + name.replace("-", "_")) or []
    ]
    if capture := early_config.pluginmanager.getplugin("capturemanager"):
        capture.stop_global_capturing()
    packages = Path(__file__).resolve().parents[1]
    in_wheel = packages / "kerncheck/bin/kerncheck"
    program = in_wheel if in_wheel.exists() else packages.parent / "build/release/bin/kerncheck"
    os.execv(program, [str(program), "run", *flags, "--", sys.executable, *sys.orig_argv[1:]])


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item: pytest.Item) -> None:
    started = item.config.invocation_params
    pytest_state.checks = 0
    pytest_state.caller = {
        "test": item.nodeid,
        "folder": str(started.dir),
        # Under xdist, a replay must stay in one process.
        "args": [*map(str, started.args), *["-n0"] * hasattr(item.config, "workerinput")],
        "own_options": [f"--kerncheck-{name}" for name in _PASSED_ON],
    }


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_makereport(call: pytest.CallInfo[None]) -> Generator[None, Any, None]:
    report = (yield).get_result()
    if not control.is_active():
        return
    findings = control.take_findings()
    control.reset()
    # A `kerncheck.check` that fails has its finding in the run's reports too, unless the test
    # expects it.
    if report.failed and call.excinfo and hasattr(call.excinfo.value, "tell_run"):
        call.excinfo.value.tell_run()
        control.take_findings()
    if not findings:
        return
    if report.failed:
        report.sections.append(("kerncheck", findings))
    else:
        report.outcome, report.longrepr = "failed", findings
        vars(report).pop("wasxfail", None)
