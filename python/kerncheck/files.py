"""Reads and writes files of arrays."""

import os
import re
import secrets
import zipfile
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from .arrays import Array, to_numpy
from .functions import describe_error
from .wire import Refusal, inflate

_SUITE_ENTRY = re.compile(r"\d{5,}-[^/]*/")
_SAFETENSORS_NAMES = {"f8_e4m3": "f8e4m3fn", "f8_e5m2": "f8e5m2", "f8_e8m0": "u8"}


def _typed(array: Array) -> Array:
    """Restores the dtype of an array that NumPy saved as bare bytes, since it lacks that dtype."""
    return array.view(f"u{array.itemsize}") if array.dtype.kind == "V" else to_numpy(array)


def read(path: Path) -> dict[str, Array]:
    try:
        if path.suffix.lower() == ".safetensors":
            import safetensors

            return {
                name: inflate(
                    _SAFETENSORS_NAMES.get(item["dtype"].lower(), item["dtype"].lower()),
                    item["shape"],
                    item["data"],
                )
                for name, item in safetensors.deserialize(path.read_bytes())
            }
        found = np.load(path)
        arrays = {"": found} if isinstance(found, np.ndarray) else found
        return {name: _typed(array) for name, array in arrays.items()}
    except Exception as error:
        cause = describe_error(error).partition(". ")[0]
        raise Refusal(f"cannot read {path} as .npy, .npz or .safetensors: {cause}") from error


def _is_suite(path: Path) -> bool:
    if not path.is_file() or not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as archive:
        return all(_SUITE_ENTRY.match(name) for name in archive.namelist())


def write(path: Path, arrays: Mapping[str, Array]) -> None:
    """Writes a suite as a .npz file, and replaces no other kind of file. A dtype that NumPy lacks
    is saved as unsigned integers of the same bits."""
    if path.exists() and not _is_suite(path):
        raise Refusal(f"{path} exists, and --save-suite did not write it; name another file")
    path = Path(os.path.realpath(path))
    plain = {
        name: array if array.dtype.isbuiltin == 1 else array.view(f"u{array.itemsize}")
        for name, array in arrays.items()
    }
    draft = path.with_name(f".{secrets.token_hex(4)}.kerncheck-draft")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("xb") as file:
                np.savez(file, allow_pickle=False, **plain)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise Refusal(f"cannot write {path}: {error.strerror}") from error
