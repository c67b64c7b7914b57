"""The CUDA driver API. A process can hold only one driver, and a fault ruins it for good."""

import ctypes
from collections.abc import Sequence
from ctypes import byref, c_char_p, c_int, c_size_t, c_uint64, c_void_p
from dataclasses import dataclass

import numpy as np

from bench.hardware.form import SCRATCH_BYTES, WARP, Form
from bench.hardware.formats import Words, width

_CAPABILITY_ATTRIBUTES = (75, 76)
MODELS = {"sm_80": "a100", "sm_90": "h100"}  # The tensor cores that the executor has a model of.


class DriverError(Exception):
    pass


@dataclass(frozen=True)
class Identity:
    name: str
    architecture: str
    driver_version: int

    @property
    def is_stand_in(self) -> bool:
        return self.name.startswith("Fake")


class Driver:
    def __init__(self, library: str) -> None:
        try:
            self._library = ctypes.CDLL(library)
        except OSError as error:
            raise DriverError(str(error)) from None
        self._device, context = c_int(), c_void_p()
        self._buffers: list[c_uint64] = []
        self._call("cuInit", 0)
        self._call("cuDeviceGet", byref(self._device), 0)
        self._call("cuDevicePrimaryCtxRetain", byref(context), self._device)
        self._call("cuCtxSetCurrent", context)

    def _call(self, function: str, *arguments: object) -> None:
        if status := getattr(self._library, function)(*arguments):
            name = c_char_p()
            self._library.cuGetErrorName(status, byref(name))
            raise DriverError(f"{function} gave {(name.value or b'error').decode()} ({status})")

    def _number(self, function: str, *arguments: object) -> int:
        result = c_int()
        self._call(function, byref(result), *arguments)
        return result.value

    def identity(self) -> Identity:
        name = ctypes.create_string_buffer(256)
        self._call("cuDeviceGetName", name, len(name) - 1, self._device)
        major, minor = (
            self._number("cuDeviceGetAttribute", attribute, self._device)
            for attribute in _CAPABILITY_ATTRIBUTES
        )
        version = self._number("cuDriverGetVersion")
        return Identity(name.value.decode(), f"sm_{major}{minor}", version)

    def load(self, ptx: str) -> c_void_p:
        module = c_void_p()
        self._call("cuModuleLoadData", byref(module), ptx.encode())
        return module

    def function(self, module: c_void_p, name: str) -> c_void_p:
        function = c_void_p()
        self._call("cuModuleGetFunction", byref(function), module, name.encode())
        return function

    def reserve(self, forms: Sequence[Form]) -> None:
        """Allocates the three buffers that every kernel takes, large enough for any of these."""
        for size in (
            max(8 * form.cases * (len(form.inputs) or 1) for form in forms),
            max(8 * form.cases * len(form.outputs) for form in forms),
            max(form.cases // WARP * SCRATCH_BYTES for form in forms),
        ):
            self._buffers.append(c_uint64())
            self._call("cuMemAlloc_v2", byref(self._buffers[-1]), c_size_t(size))

    def run(self, function: c_void_p, form: Form, operands: Words) -> Words:
        ins, outs, _ = self._buffers
        if operands.size:
            self._call("cuMemcpyHtoD_v2", ins, operands.tobytes(), c_size_t(operands.nbytes))
        parameters = (c_void_p * 3)(*map(ctypes.addressof, self._buffers))
        shape = (form.cases // form.threads, 1, 1, form.threads, 1, 1)
        self._call("cuLaunchKernel", function, *shape, 0, None, parameters, None)
        self._call("cuCtxSynchronize")
        answers = np.empty((form.cases, len(form.outputs)), np.uint64)
        self._call("cuMemcpyDtoH_v2", c_void_p(answers.ctypes.data), outs, c_size_t(answers.nbytes))
        return answers & np.array([(1 << width(kind)) - 1 for kind in form.outputs], np.uint64)
