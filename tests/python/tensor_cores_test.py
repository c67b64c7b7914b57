"""Results recorded on A100 and H100 tensor cores by F. A. Khattak and M. Mikaitis."""

import os
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

import kerncheck

FOLDER = Path(
    os.environ.get("TENSOR_CORE_DATA", Path(__file__).parents[3] / "shared/data/tensor-cores")
)


def recorded(name):
    if not FOLDER.is_dir():
        pytest.skip(f"the recorded tensor-core results are not in {FOLDER}; set TENSOR_CORE_DATA")
    rows = [line.split("\t") for line in (FOLDER / f"{name}.tsv").read_text().splitlines()[1:]]
    a, b, c, d = (
        np.array([[int(word, 16) for word in cell.split()] for cell in column], np.uint32).view(
            np.float32
        )
        for column in zip(*rows, strict=True)
    )
    dtype = np.float16 if "fp16" in name else ml_dtypes.bfloat16
    return {"a": a.astype(dtype)[:, None, :], "b": b.astype(dtype)[:, :, None], "c": c[:, None]}, {
        "d": d[:, None]
    }


@pytest.mark.parametrize("name", ["a100-fp16", "a100-bf16", "h100-fp16", "h100-bf16"])
def test_they_keep_standard_but_not_exact(name):
    inputs, outputs = recorded(name)
    stats = kerncheck.judge("d = a @ b + c", inputs, outputs).details["outputs"]["d"]
    assert (stats["elements"], stats["unconstrained"]) == (500, 0)
    with pytest.raises(kerncheck.CheckFailed, match="meets  standard"):
        kerncheck.judge("d = a @ b + c", inputs, outputs, contract="exact")
