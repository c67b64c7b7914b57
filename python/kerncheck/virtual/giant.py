"""Runs a giant case, of which only some blocks run. runtime/gpu/sampler.hpp explains how."""

import ctypes
from typing import Any

import numpy as np

from kerncheck_guest import control

from ..arrays import Array
from ..functions import Function
from ..wire import Head
from . import case
from .memory import Argument, Elements

_MOST_RESULTS = 1024


class _GiantCase(case.Case):
    def place(self, item: Head, data: memoryview) -> Argument:
        if "period" not in item:
            return super().place(item, data)
        argument = Argument(item, None, self.head["arrays"], self.stream)
        values = bytes(data[item["at"] : item["at"] + item["size"]])
        control.repeat(argument.described, item["dtype"], values, item["period"])
        return argument

    def run(self) -> tuple[Head, dict[str, Array]]:
        defect, outputs = super().run()
        if "OutOfMemoryError" in defect.get("summary", "") or "MemoryAllocation" in defect.get(
            "summary", ""
        ):
            control.doubt("it needs more memory than this GPU has")
        self.happened["sample"] = control.sample(False)
        return defect, outputs

    def collect(self, results: list[Any]) -> tuple[Head, dict[str, Array]]:
        """For each dense result, some of its elements, and their positions under a second name."""
        names = self.head["outputs"]
        if len(results) != len(names):
            names = [name for name in names if name not in self.arguments]
        outputs: dict[str, Array] = {}
        given: dict[str, Any] = {name: self.arguments.get(name) for name in self.head["outputs"]}
        for name, result in (given | dict(zip(names, results, strict=False))).items():
            if getattr(result, "is_cuda", False) and not result.is_neg():
                result = Elements.of_tensor(result, self.stream)
            if not isinstance(result, Elements) or not result.is_dense():
                continue
            positions, values = (
                np.empty(_MOST_RESULTS, np.int64),
                np.empty(_MOST_RESULTS, result.dtype),
            )
            count = control.library().kerncheck_read_sample(
                result.described,
                _MOST_RESULTS,
                positions.ctypes.data_as(ctypes.c_void_p),
                values.ctypes.data_as(ctypes.c_void_p),
            )
            outputs |= {name: values[:count], f"{name} positions": positions[:count]}
            if site := result.last_store():
                self.happened["writers"][name] = site
        return {}, outputs


def run(function: Function, head: Head, data: memoryview) -> bytes:
    control.sample(True)
    try:
        return case.run(function, head, data, _GiantCase)
    finally:
        control.sample(False)
