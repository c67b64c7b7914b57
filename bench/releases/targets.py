"""The bundled targets that a comparison runs, and how many cases each gets."""

from fnmatch import fnmatch
from pathlib import Path
from typing import NamedTuple


class Target(NamedTuple):
    """One thing to fuzz: a target file, by its path in the checkout, or a built-in name."""

    argument: str
    runs: int
    fails_fast: bool = False

    @property
    def name(self) -> str:
        """The target's name in report.json."""
        return Path(self.argument).stem

    @property
    def flags(self) -> tuple[str, ...]:
        return ("--runs", str(self.runs), *(["--fail-fast"] if self.fails_fast else []))


# Cases for each file that a pattern matches.
FILES = {
    "kernels/*.toml": 300,
    "kernels/faults/*.toml": 1000,
    "kernels/third_party/*.toml": 200,
    "tests/kernels/*.toml": 200,
    "kernels/ggml/*.toml": 100,
    "kernels/triton/*.toml": 100,
    "kernels/pallas/own_kernel.toml": 8,
    "kernels/tags/propagator.toml": 1000,
}
BUILT_IN = {
    "jax": 200,
    "torch": 1500,
    "torch-compile": 70,
    "onnxruntime": 2500,
    "onnxruntime-qdq": 600,
    "qwix": 100,
    "pallas": 40,
    "pallas-tpu": 10,
    "pallas-gpu": 10,
}
# Each case that hangs takes its whole allowance, so these stop at their first finding.
HANGING = {"kernels/faults/never_ends.toml"}


def bundled(checkout: Path, patterns: list[str]) -> list[Target]:
    """The targets whose name or path matches a pattern, or all of them if there is no pattern."""
    runs = {
        str(file.relative_to(checkout)): count
        for pattern, count in FILES.items()
        for file in sorted(checkout.glob(pattern))
    }
    every = [Target(name, count, name in HANGING) for name, count in (runs | BUILT_IN).items()]
    chosen = set()
    for pattern in patterns or ["*"]:
        matches = {t for t in every if fnmatch(t.argument, pattern) or fnmatch(t.name, pattern)}
        if not matches:
            raise ValueError(f"no bundled target matches {pattern}")
        chosen |= matches
    return [target for target in every if target in chosen]
