"""The executor's scalar instructions against ptxas's constant folder."""

from pathlib import Path

import numpy as np
import pytest
from conftest import BINARY, SCALE

from bench.hardware import folding
from bench.hardware.device import Device

STAND_IN = str(Path(BINARY).parents[1] / "fake_cuda/libcuda.so.1")


@pytest.fixture(scope="module")
def forms():
    return folding.scalar_forms()


def test_integer_forms_and_a_sample_of_the_rest_agree(forms):
    carries = [form for form in forms if ".cc" in form.text]
    compared = folding.compare(carries + forms[::97], STAND_IN)
    assert not compared.differences, "\n".join(compared.differences)
    assert compared.forms >= len(carries) + 10


def test_a_wrong_answer_is_caught(forms, monkeypatch):
    run = Device.run
    monkeypatch.setattr(Device, "run", lambda *given: [a ^ np.uint64(2) for a in run(*given)])
    names = ("mul.hi.s64", "add.rn.f32", "shr.s16")
    compared = folding.compare([form for form in forms if form.name in names], STAND_IN)
    assert sorted(text.partition(":")[0] for text in compared.differences) == sorted(names)


@pytest.mark.nightly
@pytest.mark.scaled
def test_every_scalar_form_agrees(forms):
    compared = folding.compare(forms[:: round(1 / SCALE)], STAND_IN)
    print(f"ptxas folded {compared.cases} cases of {compared.forms} forms, of {len(forms)} forms")
    assert not compared.differences, "\n".join(compared.differences)
    assert compared.forms > 0
