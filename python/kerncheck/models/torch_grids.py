"""Reads the grids of PyTorch's quantized tensors: those of PT2E's ops and of torchao's tensors."""

from typing import Any

import torch

from ..arrays import Array
from .grid import Grid, floats


def dtype_of(tensor: Any) -> str:
    return str(tensor.dtype).removeprefix("torch.")


def array_of(tensor: Any) -> Array:
    return floats(tensor.detach().float().numpy(force=True))


def _optional(tensor: Any) -> Any:
    return array_of(tensor) if isinstance(tensor, torch.Tensor) else tensor


def of_op(arguments: dict[str, Any], codes: Any) -> Grid:
    """From the arguments of a quantize or dequantize op, by their names."""
    scale = arguments.get("scale", arguments.get("scales"))
    zero = arguments.get("zero_point", arguments.get("zero_points"))
    least, most = arguments.get("quant_min"), arguments.get("quant_max")
    blocks, format, limits = arguments.get("block_size"), dtype_of(codes), None
    if "group_size" in arguments:
        blocks = [1] * (codes.ndim - 1) + [arguments["group_size"]]
    if least is not None and most is not None and "int" in format:
        limits = least, most
        if most - least < 64:  # Narrow codes are kept in bytes.
            format = f"{'' if least < 0 else 'u'}int{int(most - least).bit_length()}"
    axis = arguments.get("axis")
    return Grid.of(
        format,
        codes.shape,
        _optional(scale),
        _optional(zero),
        axis=axis,
        blocks=blocks,
        limits=limits,
    )


def is_wrapped(tensor: Any) -> bool:
    """Whether it is a tensor of torchao's, which holds codes and acts like a float one."""
    return isinstance(tensor, torch.Tensor) and hasattr(tensor, "__tensor_flatten__")


def of_tensor(tensor: Any) -> tuple[Array, Grid] | None:
    """The codes and the grid of one of torchao's tensors. None if the codes are packed."""
    codes = getattr(tensor, "qdata", None)
    if codes is None or codes.shape != tensor.shape or not hasattr(tensor, "block_size"):
        return None
    format = str(getattr(tensor, "target_dtype", codes.dtype)).removeprefix("torch.")
    zero = _optional(getattr(tensor, "zero_point", None))
    scale = array_of(tensor.scale)
    # A scale that has the tensor's rank is broadcast as it is, whatever the block size says.
    blocks = None if scale.ndim == codes.ndim else tensor.block_size
    return array_of(codes), Grid.of(format, codes.shape, scale, zero, blocks=blocks)


def quantized_input(x: Any, weight: Any) -> tuple[Array, Grid] | None:
    """The codes that torchao makes of the input of a product with this weight, if it makes any."""
    if (options := getattr(weight, "act_quant_kwargs", None)) is not None:
        from torchao.quantization.quantize_.common import _choose_quant_func_and_quantize_tensor

        names = {"scale": "act_quant_scale", "zero_point": "act_quant_zero_point"}
        fixed = {
            k: v for k, name in names.items() if (v := getattr(weight, name, None)) is not None
        }
        found = of_tensor(_choose_quant_func_and_quantize_tensor(x, options, **fixed))
        if found:
            found[1].is_dynamic = not fixed
        return found
    if getattr(weight, "activation_quantization", None) is None:
        return None
    from torchao.quantization import MappingType, choose_qparams_affine, quantize_affine

    blocks = [1] * (x.ndim - 1) + [x.shape[-1]]
    scale, zero = choose_qparams_affine(x, MappingType.ASYMMETRIC, blocks, torch.int8)
    grid = Grid.of("int8", x.shape, array_of(scale), array_of(zero), blocks=blocks)
    grid.is_dynamic = True
    return array_of(quantize_affine(x, blocks, scale, zero, torch.int8)), grid
