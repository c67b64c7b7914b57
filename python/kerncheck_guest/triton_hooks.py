"""Adapts Triton to the virtual GPU, once the program imports it."""

import importlib.abc
import importlib.machinery
import sys
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any

from . import control

compiles = 0  # How many specialisations this process has asked Triton for.


def _time_once(
    fn: Callable[[], object],
    *_times: Any,
    quantiles: Sequence[float] | None = None,
    return_mode: str = "mean",
    **_options: Any,
) -> float | list[float]:
    """Stands in for `do_bench`. Times here say nothing of a GPU's, so one call will do."""
    start = control.milliseconds()
    fn()
    taken = control.milliseconds() - start
    if quantiles is not None and len(quantiles) > 1:
        return [taken] * len(quantiles)
    return [taken] if return_mode == "all" else taken


def _adapt(triton: Any) -> None:
    from .triton_cache import compile_by_content

    triton.testing.do_bench = triton.testing.do_bench_cudagraph = _time_once
    usual = triton.compiler.compile

    def compile_and_count(*args: Any, **options: Any) -> Any:
        global compiles
        compiles += 1
        return compile_by_content(lambda: usual(*args, **options))

    triton.compiler.compile = compile_and_count


class _AfterImport(importlib.abc.MetaPathFinder):
    def find_spec(
        self, name: str, *_where: Any, **_more: Any
    ) -> importlib.machinery.ModuleSpec | None:
        if name != "triton":
            return None
        # Programs also ask for the spec only to learn whether Triton is installed.
        others = (finder.find_spec(name, None) for finder in sys.meta_path if finder is not self)
        spec = next(filter(None, others), None)
        if spec is not None and spec.loader is not None:
            execute = spec.loader.exec_module

            def execute_and_adapt(module: ModuleType) -> None:
                execute(module)
                _adapt(module)

            spec.loader.exec_module = execute_and_adapt  # type: ignore[method-assign]
        return spec


def install() -> None:
    if "triton" in sys.modules:
        _adapt(sys.modules["triton"])
    else:
        sys.meta_path.insert(0, _AfterImport())
