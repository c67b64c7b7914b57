"""A GPU's answers on disk, with the forms and operands, so that it outlives changes to both."""

import json
import zipfile
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from bench.hardware.device import Job
from bench.hardware.driver import Identity
from bench.hardware.form import Dialect, Form
from bench.hardware.formats import Words, width

FORMAT = 1


def _stored_type(kinds: tuple[str, ...]) -> np.dtype[np.unsignedinteger]:
    return np.dtype(f"<u{max([8, *map(width, kinds)]) // 8}")


def _pack(tables: list[tuple[tuple[str, ...], Words]]) -> bytes:
    return b"".join(table.astype(_stored_type(kinds)).tobytes() for kinds, table in tables)


def _unpack(data: bytes, shapes: list[tuple[tuple[str, ...], int]]) -> list[Words]:
    tables, offset = [], 0
    for kinds, cases in shapes:
        stored = np.frombuffer(data, _stored_type(kinds), cases * len(kinds), offset)
        tables.append(stored.astype(np.uint64).reshape(cases, len(kinds)))
        offset += stored.nbytes
    return tables


@dataclass(frozen=True)
class Recording:
    device: Identity
    dialect: Dialect
    jobs: list[Job]
    answers: list[Words]

    def save(self, path: Path) -> None:
        forms = [form for form, _ in self.jobs]
        shared = {(form.inputs, form.cases): operands for form, operands in self.jobs}
        header = {"format": FORMAT, "device": asdict(self.device), "ptx": self.dialect.version}
        parts = {
            "header": json.dumps(header).encode(),
            "forms": json.dumps([(form.name, form.text, form.cases) for form in forms]).encode(),
            "operands": _pack([(kinds, table) for (kinds, _), table in shared.items()]),
            "answers": _pack([(f.outputs, a) for f, a in zip(forms, self.answers, strict=True)]),
        }
        path.parent.mkdir(parents=True, exist_ok=True)
        # NumPy reads any zip, and LZMA's long window finds the many forms that answer alike.
        with zipfile.ZipFile(path, "w", zipfile.ZIP_LZMA) as archive:
            for name, data in parts.items():
                with archive.open(f"{name}.npy", "w") as member:
                    np.save(member, np.frombuffer(data, np.uint8))

    @staticmethod
    def load(path: Path) -> "Recording":
        with np.load(path) as archive:
            parts = {name: archive[name].tobytes() for name in archive}
        header = json.loads(parts["header"])
        if header["format"] != FORMAT:
            raise ValueError(f"{path} has format {header['format']}, and this reads {FORMAT}")
        forms = [Form(*fields) for fields in json.loads(parts["forms"])]
        shapes = list(dict.fromkeys((form.inputs, form.cases) for form in forms))
        shared = dict(zip(shapes, _unpack(parts["operands"], shapes), strict=True))
        device = Identity(**header["device"])
        return Recording(
            device,
            Dialect(device.architecture, header["ptx"]),
            [(form, shared[form.inputs, form.cases]) for form in forms],
            _unpack(parts["answers"], [(form.outputs, form.cases) for form in forms]),
        )
