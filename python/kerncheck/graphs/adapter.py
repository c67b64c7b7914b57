"""What every graph target does."""

import importlib
import importlib.metadata
import platform
import re
import subprocess
import sys
import tempfile
import textwrap
from abc import ABC, abstractmethod
from collections.abc import Iterable
from pathlib import Path
from typing import Any, ClassVar

from .. import wire
from ..functions import describe_error
from ..wire import Head
from .program import Program, Spellings, Step, write

_PARENT = """import os, subprocess, sys

if "CHILD" not in os.environ:  # The crash takes its process along.
    status = subprocess.run([sys.executable, __file__], env=os.environ | {"CHILD": "1"}).returncode
    print("expected: a result or an exception")
    print("actual:  ", f"signal {-status}" if status < 0 else "no crash")
    sys.exit(status < 0)
"""


def tag(name: str, claim: str, if_lost: str = "", if_untrue: str = "") -> Head:
    return {"name": name, "claim": claim, "if_lost": if_lost, "if_untrue": if_untrue}


QDQ_TAGS = [tag(name, "intent") for name in ("scale", "zero_point", "axis", "dtype")]


def mode(name: str, weight: float = 1, fuses: bool = False, backward: bool = False) -> Head:
    return {"name": name, "weight": weight, "fuses": fuses, "backward": backward}


class Adapter(ABC):
    """The attributes are those of the core's Repertoire."""

    family = "values"
    packages: tuple[str, ...] = ()
    spellings: Spellings
    dtypes: str
    modes: ClassVar[list[Head]]
    tags: ClassVar[list[Head]] = []
    # By name: the source of `under_NAME(function, *arguments)`.
    contexts: ClassVar[dict[str, str]] = {}
    sources: tuple[str, ...] = ()
    has_strides = False
    tall_weight = 3
    most_ops = 8
    inputs_per_graph = 1
    builds_per_shrink = 300

    def describe(self) -> Head:
        settings = "family modes tags sources has_strides tall_weight most_ops"
        settings += " inputs_per_graph builds_per_shrink"
        return {name: getattr(self, name) for name in settings.split()} | {
            "versions": self.versions(),
            "spellings": {op: list(ways) for op, ways in self.spellings.items()},
            "dtypes": self.dtypes.split(),
            "contexts": list(self.contexts),
        }

    def versions(self) -> str:
        return describe_versions(self.packages)

    def spell(self, step: Step) -> list[str]:
        """The names of the ways in which the framework can write a step."""
        return [name for name, way in self.spellings[step.op].items() if write(way, step)]

    def has_kernel(self, step: Step, spelling: str) -> bool:
        """False if the framework says that it has no kernel for the step's dtypes. The search then
        leaves that spelling out, and the report lists it."""
        return True

    def plain(self, step: Step) -> str:
        return write(self.spellings[step.op][step.spelling], step)

    def expression(self, step: Step) -> str:
        if not step.context:
            return self.plain(step)
        inputs = list(dict.fromkeys(map(str, step.inputs)))
        function = f"lambda {', '.join(inputs)}: {self.plain(step)}"
        return f"under_{step.context}({', '.join([function, *inputs])})"

    def lines(self, program: Program) -> list[str]:
        return [f"{step} = {self.expression(step)}" for step in program.ops]

    def helpers(self, program: Program) -> list[str]:
        used = dict.fromkeys(step.context for step in program.ops if step.context)
        return [self.contexts[name] for name in used]

    @abstractmethod
    def run(self, program: Program) -> bytes: ...

    @abstractmethod
    def demonstration(self, program: Program, evidence: Head, data: memoryview) -> list[str]:
        """The paragraphs of a script, which may use `sys`."""

    def script(self, program: Program, evidence: Head, data: memoryview) -> str:
        about = f"{evidence['summary']}. Seen with {self.versions()}. Exits 1 while that is so."
        comment = textwrap.fill(about, 100, initial_indent="# ", subsequent_indent="# ")
        first = _PARENT if evidence["kind"] == "crash" else "import sys"
        parts = [f"{comment}\n{first}", *self.demonstration(program, evidence, data)]
        return "\n\n".join(part.strip() for part in parts if part) + "\n"

    def confirm(self, text: str) -> tuple[bool, str]:
        """Whether a script exits 1 of its own accord, and what it prints."""
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "repro.py")
            path.write_text(text)
            done = subprocess.run([sys.executable, path], capture_output=True, text=True)
        shows = done.returncode == 1 and "actual:" in done.stdout
        return shows, one_line(done.stdout or done.stderr.strip().rpartition("\n")[2])


def describe_versions(packages: Iterable[str]) -> str:
    found = [f"{name} {_version(name)}" for name in packages]
    return ", ".join([*found, f"Python {platform.python_version()}"])


def _version(package: str) -> str:
    """A package may be installed under another name, or have no attribute that says this."""
    module = importlib.import_module(package)
    return getattr(module, "__version__", "") or importlib.metadata.version(package)


def one_line(printed: str) -> str:
    return "; ".join(" ".join(line.split()) for line in printed.strip().splitlines())


def refusal(error: BaseException) -> bytes:
    """Numbers are left out, so that like reasons count together."""
    return wire.pack({"refusal": re.sub(r"\b\d+\b", "N", describe_error(error))[:200]})


def verdict(expected: str, actual: str, wrong: str) -> str:
    """A script's last lines, from three expressions."""
    return f'print("expected:", {expected})\nprint("actual:  ", {actual})\nsys.exit(bool({wrong}))'


Namespace = dict[str, Any]
