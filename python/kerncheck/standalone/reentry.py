"""Runs the user's test or script again as far as one call of `kerncheck.check`, and acts in its
place. All that the test has set up then holds: fixtures, patches, weights and the grad mode.

A *caller* says where that call was made; python/kerncheck/callers.py describes its keys."""

import contextlib
import importlib
import io
import os
import random
import runpy
import sys
import types
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock


class NotReached(Exception):
    """The test or script ended before the check. The message is what it printed."""


class _Finished(KeyboardInterrupt):
    """Ends the test or script, neither of which catches an interrupt."""


class _Reentry:
    """Stands in for `check`, and is a pytest plugin that runs only the caller's test."""

    def __init__(self, caller: dict[str, Any], action: Callable[..., None]):
        self._caller, self._action, self._terminal = caller, action, sys.stdout
        self._calls = 0
        self._is_counting = "test" not in caller
        self.is_reached = False
        self.error: BaseException | None = None

    def check(self, *args: Any, **options: Any) -> Any:
        self._calls += self._is_counting
        if self._calls != self._caller["number"]:
            return mock.MagicMock()
        self.is_reached = True
        try:
            with contextlib.redirect_stdout(self._terminal):
                self._action(*args, **options)
        except BaseException as error:
            self.error = error
        raise _Finished

    def pytest_addoption(self, parser: Any) -> None:
        parser.addoption("--kerncheck", action="store_true")
        for name in self._caller["own_options"]:
            parser.addoption(name)

    def pytest_cmdline_main(self, config: Any) -> None:
        config.option.xmlpath = None  # The report of the whole suite must stay.

    def pytest_collection_modifyitems(self, items: list[Any]) -> None:
        items[:] = [item for item in items if item.nodeid == self._caller["test"]]

    def pytest_runtest_setup(self) -> None:
        self._is_counting = True

    def start(self) -> None:
        args = self._caller["args"]
        if "test" in self._caller:
            sys.path.insert(0, os.getcwd())
            importlib.import_module("pytest").main([*args, "-s", "-p", "no:kerncheck"], [self])
        elif "module" in self._caller:
            sys.path.insert(0, os.getcwd())
            runpy.run_module(self._caller["module"], run_name="__main__", alter_sys=True)
        else:
            sys.path.insert(0, os.path.dirname(os.path.abspath(args[0])))
            runpy.run_path(args[0], run_name="__main__")


def reenter(caller: dict[str, Any], action: Callable[..., None]) -> None:
    """Gives `action` the arguments of the caller's `check`. Every other check is skipped."""
    os.chdir(caller["folder"])
    sys.argv = list(caller["args"])
    # A script's bounds hold only if the test draws the same random weights each time.
    random.seed(0)
    importlib.import_module("numpy").random.seed(0)
    importlib.import_module("torch").manual_seed(caller["seed"])
    reentry, printed = _Reentry(caller, action), io.StringIO()
    package = sys.modules.setdefault("kerncheck", mock.MagicMock())
    with (
        mock.patch.object(package, "check", reentry.check),
        contextlib.redirect_stdout(printed),
        contextlib.suppress(_Finished, SystemExit),
    ):
        reentry.start()
    if reentry.error:
        raise reentry.error
    if not reentry.is_reached:
        raise NotReached(printed.getvalue())


def _tensors_of(value: Any, depth: int) -> Iterator[Any]:
    torch = sys.modules["torch"]
    if isinstance(value, torch.Tensor):
        yield value
    elif isinstance(value, torch.nn.Module):
        yield from value.parameters()
    elif depth > 0 and callable(value):
        names, scope = (
            getattr(getattr(value, "__code__", None), "co_names", ()),
            getattr(value, "__globals__", {}),
        )
        cells = getattr(value, "__closure__", None) or ()
        held = [cell.cell_contents for cell in cells if cell != types.CellType()]
        held += [getattr(value, "__self__", None), *map(scope.get, names)]
        for other in [*held, *getattr(value, "keywords", {}).values()]:
            yield from _tensors_of(other, depth - 1)


def weights_checksum(function: Any) -> float:
    """The sum of the magnitudes of the weights that a function holds or names."""
    return float(
        sum(
            x.detach().cpu().double().nan_to_num(0, 0, 0).abs().sum()
            for x in _tensors_of(function, 2)
        )
    )
