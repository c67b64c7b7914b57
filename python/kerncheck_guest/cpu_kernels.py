"""What runs on the CPU in place of each of PyTorch's CUDA kernels. For most it is the same op."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.utils._pytree import tree_map

from . import control

Kernel = Callable[..., Any]
_HALVES = (torch.float16, torch.bfloat16)
# A GPU accumulates these in f32. The CPU's 16-bit forms may not, and are slow.
_ALWAYS_WIDENED = {
    "mm",
    "bmm",
    "addmm",
    "baddbmm",
    "addbmm",
    "mv",
    "addmv",
    "dot",
    "convolution",
    "convolution_backward",
    "_addmm_activation",
    "embedding_dense_backward",
}
# These also keep their statistics in f32.
_NORMS = ("native_layer_norm", "native_group_norm")


def _widened(op: Kernel, args: Any, options: dict[str, Any], narrow: torch.dtype) -> Any:
    """Runs the op in f32, and rounds what it returns or changes."""
    originals = {}

    def widen(value: Any) -> Any:
        if not isinstance(value, torch.Tensor) or value.dtype != narrow:
            return value
        wide = value.float()
        originals[id(wide)] = wide, value
        return wide

    def round_back(value: Any) -> Any:
        if id(value) in originals:
            original = originals[id(value)][1]
            return (
                original if original.shape == value.shape else original.resize_(value.shape)
            ).copy_(value)
        return (
            value.to(narrow)
            if isinstance(value, torch.Tensor) and value.dtype == torch.float32
            else value
        )

    return tree_map(round_back, op(*tree_map(widen, args), **tree_map(widen, options)))


def _same_op(op: Any) -> Kernel:
    is_always_widened = op._opname.rstrip("_") in _ALWAYS_WIDENED

    def kernel(*args: Any, **options: Any) -> Any:
        dtypes = [value.dtype for value in args if isinstance(value, torch.Tensor)]
        narrow = next((dtype for dtype in dtypes if dtype in _HALVES), None)
        if narrow is not None and is_always_widened and len(set(dtypes)) == 1:
            return _widened(op, args, options, narrow)
        try:
            return op(*args, **options)
        except RuntimeError as error:
            if narrow is None or "not implemented for" not in str(error):
                raise
            return _widened(op, args, options, narrow)

    return kernel


def _with_out(function: Kernel) -> Kernel:
    def kernel(*args: Any, **options: Any) -> Any:
        out = options.pop("out", options.pop("grad_input", None))
        result = function(*args, **options)
        return result if out is None else out.resize_(result.shape).copy_(result)

    return kernel


def _softmax(op: Any) -> Kernel:
    return _with_out(lambda x, dim, to_float: op(x.float() if to_float else x, dim, False))


def _softmax_backward(op: Any) -> Kernel:
    return _with_out(
        lambda grad, y, dim, dtype: op(grad, y.to(grad.dtype), dim, grad.dtype).to(dtype)
    )


def _product_in(op: Any) -> Kernel:
    def kernel(*args: Any, **options: Any) -> Any:
        *operands, dtype = args
        return op(
            *(one.to(torch.promote_types(dtype, torch.float32)) for one in operands), **options
        ).to(dtype)

    return _with_out(kernel)


def _norm(op: Any) -> Kernel:
    def kernel(*args: Any) -> Any:
        first, *rest = op(*(x.float() if getattr(x, "dtype", None) in _HALVES else x for x in args))
        if op._opname.endswith("_backward"):
            return tuple(x if x is None else x.to(args[0].dtype) for x in (first, *rest))
        return first.to(args[0].dtype), *rest

    return kernel


def _decomposed(op: Any) -> Kernel:
    def kernel(*args: Any, **options: Any) -> Any:
        from torch._decomp import decomposition_table

        if op in decomposition_table:
            return decomposition_table[op](*args, **options)
        control.doubt(f"PyTorch's {op} has no form for the CPU, which the virtual GPU needs")
        raise NotImplementedError(f"kerncheck's virtual GPU lacks {op}")

    return kernel


def kernel_for(op: Any) -> Kernel:
    name, packet = op._opname, op.overloadpacket
    if name in ("_softmax", "_log_softmax"):
        return _softmax(packet.default)
    if name in ("_softmax_backward_data", "_log_softmax_backward_data"):
        return _softmax_backward(packet.default)
    if name.startswith(_NORMS):
        return _norm(op)
    if name in _ALWAYS_WIDENED and op._overloadname.startswith("dtype"):
        return _product_in(packet.default)
    has_kernel = torch._C._dispatch_has_computed_kernel_for_dispatch_key(op.name(), "CPU")
    return _same_op(op) if has_kernel else _decomposed(op)


def next_seed(generator: torch.Generator | None) -> int:
    """Takes a seed for the CPU from a CUDA generator, and moves that on."""
    source = generator or torch.cuda.default_generators[0]
    offset = source.get_offset()
    source.set_offset(offset + 4)
    return hash((source.initial_seed(), offset))


@contextlib.contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Lends out the CPU's default generator, and leaves it as it was."""
    state = torch.default_generator.get_state()
    torch.default_generator.manual_seed(seed)
    try:
        yield
    finally:
        torch.default_generator.set_state(state)
