"""Makes Triton's autotuners take the configuration that a case names, and not the fastest."""

import contextlib
import sys
from collections.abc import Iterator
from typing import Any

# One variant in this many also runs the kernel as tuning does, before the real launch. That shows a
# missing `reset_to_zero` or `restore_value`.
_TUNES_EVERY = 5
_MOST_BLOCKS_ON_Y_OR_Z = 65535


def _kernel_name(tuner: Any) -> str:
    return str(getattr(tuner, "base_fn", tuner.fn).__name__)


def _cannot_launch(tuner: Any, config: Any, options: dict[str, Any]) -> bool:
    """A real tuner launches every configuration, so one whose grid is too large fails the call."""
    grid = options.get("grid")
    # The grid may also need what a heuristic adds later.
    with contextlib.suppress(KeyError):
        sizes = grid(tuner.nargs | options | config.all_kwargs()) if callable(grid) else ()
        return any(size > _MOST_BLOCKS_ON_Y_OR_Z for size in sizes[1:])
    return False


@contextlib.contextmanager
def _choosing_in_inductor(variant: int) -> Iterator[None]:
    """Inductor has a tuner of its own. Its configurations differ from shape to shape, so no record
    is kept of which are left to try."""
    if "torch._dynamo" not in sys.modules:
        yield
        return
    from torch._inductor.runtime.triton_heuristics import CachingAutotuner

    usual = CachingAutotuner.run

    def run(tuner: Any, *args: Any, **options: Any) -> Any:
        if not tuner.launchers:
            tuner.precompile()
        every = tuner.launchers
        tuner.launchers = [every[variant % len(every)]]
        try:
            return usual(tuner, *args, **options)
        finally:
            tuner.launchers, tuner._cached_launcher = every, None

    CachingAutotuner.run = run
    try:
        yield
    finally:
        CachingAutotuner.run = usual


@contextlib.contextmanager
def choosing(variant: int, record: dict[str, dict[str, bool]]) -> Iterator[None]:
    """Fills `record`, by kernel, with each configuration that the arguments allow and whether it
    was taken.

    One that does not fit the GPU counts as taken, and the next is taken in its place, as Triton
    would."""
    if "triton" not in sys.modules:
        yield
        return
    from triton.compiler.errors import CompileTimeAssertionFailure
    from triton.runtime.autotuner import Autotuner
    from triton.runtime.errors import OutOfResources, PTXASError

    usual = Autotuner.run

    def run_with(tuner: Any, config: Any, args: Any, options: Any) -> Any:
        kept = vars(tuner).copy()
        is_tuning = variant % _TUNES_EVERY == _TUNES_EVERY - 1
        vars(tuner).update(
            configs=[config] * (1 + is_tuning),
            cache={},
            cache_results=False,
            early_config_prune=None,
            perf_model=None,
        )
        try:
            return usual(tuner, *args, **options)
        finally:
            vars(tuner).update(kept, best_config=config)

    def run(tuner: Any, *args: Any, **options: Any) -> Any:
        if len(tuner.configs) < 2:
            return usual(tuner, *args, **options)
        tuner.nargs = dict(zip(tuner.arg_names, args, strict=False))
        allowed = list(tuner.prune_configs(options))
        taken = record.setdefault(_kernel_name(tuner), {})
        for config in allowed:
            taken.setdefault(str(config), False)
        doomed = (i for i, config in enumerate(allowed) if _cannot_launch(tuner, config, options))
        first = next(doomed, variant)
        for step in range(len(allowed)):
            config = allowed[(first + step) % len(allowed)]
            taken[str(config)] = taken.pop(str(config)) or True  # The latest comes last.
            try:
                return run_with(tuner, config, args, options)
            except (OutOfResources, CompileTimeAssertionFailure, PTXASError):
                if step == len(allowed) - 1:
                    raise
        return usual(tuner, *args, **options)

    Autotuner.run = run
    try:
        with _choosing_in_inductor(variant):
            yield
    finally:
        Autotuner.run = usual


def describe_choices(record: dict[str, dict[str, bool]], variant: int) -> str:
    is_tuning = variant % _TUNES_EVERY == _TUNES_EVERY - 1
    after = (
        ", after a run for tuning, which may call for reset_to_zero or restore_value" * is_tuning
    )
    latest = {
        kernel: [name for name, is_taken in taken.items() if is_taken][-1:]
        for kernel, taken in record.items()
    }
    return "\n".join(
        f"{kernel} with {name.replace(', maxnreg: None', '')}{after}"
        for kernel, names in latest.items()
        for name in names
    )
