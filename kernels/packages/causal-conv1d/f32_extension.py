"""Stands in for the module causal_conv1d_cuda, which it builds from the released sources.

The package's own build takes minutes. This one makes only PTX, and only the f32 kernels. It takes
the first sources on sys.path, and compiles just the files that differ from an earlier build, so
that trying a fix is cheap."""

import hashlib
import importlib.util
import os
import re
import subprocess
import sys
import sysconfig
from pathlib import Path

import torch

NAME = "causal_conv1d_cuda"
CACHE = Path(sys.prefix, "objects")
TORCH = Path(torch.__file__).parent
FLAGS = [
    *("-std=c++20", "-w", "-Xcompiler=-fPIC", "-cudart=shared", "-lineinfo", "--use_fast_math"),
    *("--expt-relaxed-constexpr", "-gencode=arch=compute_80,code=compute_80"),
    f"-DTORCH_EXTENSION_NAME={NAME}",
    f"-I{TORCH}/include",
    f"-I{TORCH}/include/torch/csrc/api/include",
    f"-I{sysconfig.get_path('include')}",
]
OTHER_TYPES = re.compile(r"^template (void \w+<(?!float, float>).*\));$", re.MULTILINE)


def nvcc(output: Path, *words: object) -> Path:
    if not output.exists():
        partial = output.with_name(f"{os.getpid()}-{output.name}")
        environment = os.environ | {"NVCC_APPEND_FLAGS": ""}
        subprocess.run(["nvcc", "-o", partial, *map(str, words)], check=True, env=environment)
        partial.rename(output)
    return output


def folder_for(*texts: str) -> Path:
    folder = CACHE / hashlib.sha256("".join(texts).encode()).hexdigest()[:16]
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def compile_source(source: Path) -> Path:
    text = OTHER_TYPES.sub(
        r'template <> \1 { TORCH_CHECK(false, "f32 only"); }', source.read_text()
    )
    headers = [header.read_text() for header in sorted(source.parent.glob("*.h"))]
    copy = folder_for(text, *headers, *FLAGS) / source.name
    copy.write_text(text)
    return nvcc(copy.with_suffix(".o"), "-c", copy, f"-I{source.parent}", *FLAGS)


def load() -> None:
    folders = (Path(entry, "causal_conv1d_source/csrc") for entry in sys.path)
    sources = next(folder for folder in folders if folder.exists())
    objects = [compile_source(source) for source in sorted(sources.glob("*.c[up]*"))]
    library = folder_for(*map(str, objects)) / f"{NAME}.so"
    needed = [f"-l{name}" for name in ("c10", "c10_cuda", "torch_cpu", "torch_python")]
    nvcc(library, "-shared", "-cudart=shared", *objects, f"-L{TORCH}/lib", *needed)
    spec = importlib.util.spec_from_file_location(NAME, library)
    assert spec and spec.loader
    sys.modules[NAME] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules[NAME])


load()
