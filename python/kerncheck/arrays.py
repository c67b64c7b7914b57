"""Moves arrays between NumPy and the frameworks, keeping every bit."""

import functools
import sys
from typing import Any

import ml_dtypes
import numpy as np

Array = np.ndarray[Any, np.dtype[Any]]
FRAMEWORKS = ("numpy", "torch", "jax")
INSTALLED_ON_USE = (
    *FRAMEWORKS,
    "flax",
    "qwix",
    "onnx",
    "onnxruntime",
    "torchao",
    "ai_edge_quantizer",
    "triton",
)

_LONG_NAMES = {
    "f64": "float64",
    "f32": "float32",
    "f16": "float16",
    "bf16": "bfloat16",
    "f8e4m3fn": "float8_e4m3fn",
    "f8e5m2": "float8_e5m2",
    "f4e2m1": "float4_e2m1fn",
    "bool": "bool",
    **{f"i{bits}": f"int{bits}" for bits in (4, 8, 16, 32, 64)},
    **{f"u{bits}": f"uint{bits}" for bits in (4, 8, 16, 32, 64)},
}
# These two are bytes to kerncheck: an MX exponent, and a packed pair of 4-bit floats.
_SHORT_NAMES = {long: short for short, long in _LONG_NAMES.items()} | {
    "float8_e8m0fnu": "u8",
    "float4_e2m1fn_x2": "u8",
}


@functools.cache
def numpy_dtype(name: str) -> np.dtype[Any]:
    long = _LONG_NAMES[name]
    return np.dtype(getattr(ml_dtypes, long, long))


def torch_dtype(name: str) -> Any:
    import torch

    return getattr(torch, _LONG_NAMES[name])


@functools.cache
def dtype_name(dtype: Any) -> str:
    """kerncheck's name for a NumPy, PyTorch or JAX dtype, or else the dtype's own."""
    text = str(dtype)
    long = text.removeprefix("torch.") if text.startswith("torch.") else np.dtype(dtype).name
    return _SHORT_NAMES.get(long, long)


def to_numpy(array: Any) -> Array:
    """Any framework's array, or a number, as a NumPy array in this machine's byte order."""
    torch = sys.modules.get("torch")
    if torch and isinstance(array, torch.Tensor):
        name = dtype_name(array.dtype)
        array = array.detach().cpu().resolve_neg()
        if name in _LONG_NAMES:
            bits = getattr(torch, f"int{8 * array.element_size()}")
            array = array.view(bits).numpy(force=True).view(numpy_dtype(name))
    result: Array = np.asarray(array)
    if result.dtype.type is ml_dtypes.float8_e8m0fnu:
        return result.view(np.uint8)
    return result if result.dtype.isnative else result.astype(result.dtype.newbyteorder())


def from_numpy(array: Array, framework: str, device: str = "cpu") -> Any:
    """A dense array as the framework's own. PyTorch on the CPU shares its memory."""
    if framework == "torch":
        import torch

        bits = torch.from_numpy(array.view(f"i{array.itemsize}"))
        return bits.to("cuda" if device == "gpu" else "cpu").view(
            torch_dtype(dtype_name(array.dtype))
        )
    if framework == "jax":
        import jax

        return jax.device_put(array, jax.devices(device)[0])
    return array


def is_supported(dtype: Any) -> bool:
    return dtype_name(dtype) in _LONG_NAMES
