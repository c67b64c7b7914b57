"""Runs JAX's Mosaic GPU kernels on the virtual GPU, and leaves the rest of a program on the CPU.

JAX's CUDA plugin compiles each kernel for an H100 that is only described to it, and dumps the PTX
and the host code. In the program, a callback stands in for the kernel. It copies the operands to
the virtual GPU, runs that host code, and copies the results back."""

import contextlib
import ctypes
import functools
import os
import re
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from unittest import mock

import jax
import numpy as np
from jax._src import callback
from jax._src.interpreters import mlir
from jax._src.pallas import pallas_call
from jax.core import ShapedArray
from jax.extend.core import Primitive

from . import control
from .llvm_host import HostCode

_MULTIPROCESSORS = 132
_H100 = f"""platform_name: "CUDA" device_description_str: "NVIDIA H100" gpu_device_info {{
    cuda_compute_capability {{ major: 9 }} core_count: {_MULTIPROCESSORS} fpus_per_core: 128
    threads_per_warp: 32 threads_per_block_limit: 1024 threads_per_core_limit: 2048
    block_dim_limit_x: 2147483647 block_dim_limit_y: 65535 block_dim_limit_z: 65535
    shared_memory_per_block: 49152 shared_memory_per_block_optin: 232448
    shared_memory_per_core: 233472 registers_per_core_limit: 65536 registers_per_block_limit: 65536
    device_memory_size: 85899345920 l2_cache_size: 52428800 memory_bandwidth: 3352320000000
    clock_rate_ghz: 1.98 }}"""
_TO_DEVICE, _TO_HOST = 1, 2
_usual_lowering = pallas_call._pallas_call_lowering


@contextlib.contextmanager
def _doubting() -> Iterator[None]:
    """A program may catch the error, and the run must still be no pass."""
    try:
        yield
    except NotImplementedError as error:
        control.doubt(f"a Pallas kernel cannot run on the virtual GPU: {error}")
        raise


def _call(function: Any, *arguments: int) -> int:
    """For a function whose arguments and result each fit a word."""
    function.restype = ctypes.c_uint64
    return int(function(*map(ctypes.c_uint64, arguments)))


def _cuda(name: str, *arguments: int) -> None:
    if status := _call(getattr(control.library(), name), *arguments) & 0xFFFFFFFF:
        raise RuntimeError(f"the virtual GPU has stopped: {name} returned the error {status}")


class _Kernel:
    """One compiled kernel, loaded into the virtual GPU."""

    def __init__(self, ptx: str, host_code: str):
        from jax.experimental.mosaic.gpu import core

        runtime = ctypes.PyDLL(str(core.RUNTIME_PATH))
        outside: dict[str, Any] = {
            name: functools.partial(_call, getattr(runtime, name))
            for name in re.findall(r"^declare \S+ @(mosaic_gpu_\w+)", host_code, re.M)
        }
        # The PTX is loaded in place of the cubin that was made from it.
        self._texts = {
            name: ctypes.create_string_buffer((ptx if name.endswith("binary") else text).encode())
            for name, text in re.findall(r'^@(\S+) = .* c"([^\\"]*)', host_code, re.M)
        }
        outside |= {name: ctypes.addressof(text) for name, text in self._texts.items()}
        self._host = HostCode(host_code, outside)
        self._name = next(name for name in self._host.functions if name.endswith("_mosaic_gpu"))
        self._function = ctypes.c_uint64()

    def __call__(
        self, results: Sequence[Any], aliases: dict[int, int], *operands: Any
    ) -> tuple[Any, ...]:
        """`aliases` gives the operand whose memory a result takes over, where there is one."""
        with contextlib.ExitStack() as stack, _doubting():

            def allocate(array: Any) -> int:
                address = ctypes.c_uint64()
                _cuda("cudaMalloc", ctypes.addressof(address), max(array.nbytes, 1))
                stack.callback(_call, control.library().cudaFree, address.value)
                return address.value

            inputs = [np.ascontiguousarray(operand) for operand in operands]
            outputs = tuple(np.empty(result.shape, result.dtype) for result in results)
            addresses = [allocate(array) for array in inputs]
            for array, address in zip(inputs, addresses, strict=True):
                _cuda("cudaMemcpy", address, array.ctypes.data, array.nbytes, _TO_DEVICE)
            addresses += [
                addresses[aliases[i]] if i in aliases else allocate(array)
                for i, array in enumerate(outputs)
            ]
            self._launch(addresses)
            for array, address in zip(outputs, addresses[len(inputs) :], strict=True):
                _cuda("cudaMemcpy", array.ctypes.data, address, array.nbytes, _TO_HOST)
            return outputs

    def _launch(self, addresses: list[int]) -> None:
        if not self._function:
            module = ctypes.c_uint64()
            self._host.call(f"{self._name}_init", *map(ctypes.addressof, (module, self._function)))
        buffers = (ctypes.c_uint64 * len(addresses))(*addresses)
        self._host.call(self._name, self._function.value, 0, ctypes.addressof(buffers))


@functools.cache
def _described_h100() -> Any:
    from jax.experimental import topologies
    from jax.experimental.mosaic.gpu import core

    if core.RUNTIME_PATH is None:
        raise NotImplementedError(
            "JAX's CUDA plugin is missing, which needs no GPU here: pip install --no-deps "
            f"jax-cuda13-plugin=={jax.__version__} jax-cuda13-pjrt=={jax.__version__}"
        )
    return topologies.get_topology_desc(
        "h100", "cuda", target_config=_H100, topology="1x1x1"
    ).devices[0]


# By the text of the module. JAX compiles and dumps each only once in a process.
_kernels: dict[str, _Kernel] = {}


def _compile(ctx: Any, rule: Any, parameters: dict[str, Any]) -> _Kernel:
    """`rule` is JAX's own, which lowers the kernel for a GPU."""
    if control.arch() != 90:
        raise NotImplementedError("Mosaic GPU needs --arch sm_90")
    key = parameters["module"].operation.get_asm(enable_debug_info=True)
    if key in _kernels:
        return _kernels[key]
    sharding = jax.sharding.SingleDeviceSharding(_described_h100())
    types = [jax.ShapeDtypeStruct(one.shape, one.dtype, sharding=sharding) for one in ctx.avals_in]
    kernel = Primitive("mosaic_gpu_kernel")
    kernel.multiple_results = True
    results = [ShapedArray(one.shape, one.dtype) for one in ctx.avals_out]
    kernel.def_abstract_eval(lambda *_: results)
    mlir.register_lowering(kernel, functools.partial(rule, **parameters))
    alone = jax.jit(kernel.bind, keep_unused=True, out_shardings=sharding)
    with (
        tempfile.TemporaryDirectory() as folder,
        mock.patch.dict(os.environ, MOSAIC_GPU_DUMP_TO=folder, MOSAIC_GPU_DUMP_HOST_LLVM="1"),
        jax.sharding.use_abstract_mesh(jax.sharding.AbstractMesh((), ())),
    ):
        alone.lower(*types).compile()
        dumps = [path.read_text() for kind in ("*.ptx", "*.ll") for path in Path(folder).glob(kind)]
    if len(dumps) != 2:
        raise NotImplementedError(f"JAX {jax.__version__} did not dump its PTX and its host code")
    return _kernels.setdefault(key, _Kernel(*dumps))


def _lower_kernel(rule: Any, ctx: Any, *operands: Any, **parameters: Any) -> Any:
    with _doubting():
        for one in (*ctx.avals_in, *ctx.avals_out):
            if jax.dtypes.itemsize_bits(one.dtype) < 8:
                raise NotImplementedError(f"it takes or gives {one.dtype}, which is packed")
        kernel = _compile(ctx, rule, parameters)
    aliases = {result: operand for operand, result in parameters["input_output_aliases"]}
    run = functools.partial(kernel, ctx.avals_out, aliases)
    return callback.emit_python_callback(
        ctx, run, None, operands, ctx.avals_in, ctx.avals_out,
        has_side_effect=False, returns_token=False,
    )[0]  # fmt: skip


def _lower_pallas_call(ctx: Any, *operands: Any, **parameters: Any) -> Any:
    if parameters["interpret"]:
        return _usual_lowering(ctx, *operands, **parameters)
    from jax._src.pallas.mosaic_gpu import core, pallas_call_registration
    from jax.experimental.mosaic import gpu

    with _doubting():
        if not isinstance(parameters["compiler_params"], core.CompilerParams | None):
            raise NotImplementedError("it is not for Mosaic GPU")
    lower = functools.partial(_lower_kernel, gpu.core._mosaic_gpu_lowering_rule)
    with mock.patch.object(gpu.core, "_mosaic_gpu_lowering_rule", lower):
        return pallas_call_registration.pallas_call_lowering(ctx, *operands, **parameters)


def initialize() -> None:
    """JAX calls this as it looks for back ends, through an entry point that only `run` provides."""
    if not control.is_active():
        return
    mlir.register_lowering(pallas_call.pallas_call_p, _lower_pallas_call, "cpu")
    pallas_call._pallas_call_lowering = (
        _lower_pallas_call  # For `pl.kernel`, which calls it by name.
    )
    if control.arch() == 90:
        # Kernels ask the default device for these.
        jax.Device.core_count = _MULTIPROCESSORS
        jax.Device.compute_capability = "9.0"
