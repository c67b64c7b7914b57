"""Traces complex tensors as pairs of real ones, far enough for rotary embeddings."""

from collections.abc import Callable
from typing import Any

import torch

from kerncheck.tracing.torch_tensor import Hollow, actual_of, is_constant, mapped, tensors_in

# These treat the real and the imaginary parts alike, and apart.
_LINEAR = set(
    "view reshape _unsafe_view _reshape_alias flatten unflatten squeeze unsqueeze alias detach "
    "clone contiguous expand t transpose permute slice select index index_select gather flip roll "
    "repeat cat stack split split_with_sizes chunk unbind neg sum mean cumsum slice_backward "
    "select_backward".split()
)


class _Complex(Hollow):
    """Stands in for a complex tensor. `parts` has its real and its imaginary part."""

    parts: tuple[Any, Any]

    @staticmethod
    def of(real: Any, imag: Any) -> "_Complex":
        parts = torch.broadcast_tensors(real, imag) if real.shape != imag.shape else (real, imag)
        dtype = torch.promote_types(real.dtype, imag.dtype).to_complex()
        result: _Complex = torch.Tensor._make_wrapper_subclass(
            _Complex, parts[0].shape, dtype=dtype
        )
        result.parts = (parts[0], parts[1])
        return result

    def real_value(self) -> Any:
        if not all(map(is_constant, self.parts)):
            return None
        return torch.complex(*map(actual_of, self.parts))


def _is_complex(x: Any) -> bool:
    if isinstance(x, torch.dtype):
        return bool(x.is_complex)
    return isinstance(x, complex) or (isinstance(x, torch.Tensor) and x.is_complex())


def involves(name: str, args: Any, options: dict[str, Any]) -> bool:
    given = [*args, *options.values()]
    return name in _MAKERS or any(map(_is_complex, [*given, *tensors_in(given)]))


def lifted(x: Any) -> Any:
    """A complex tensor that the reference captured, as its parts."""
    if isinstance(x, torch.Tensor) and x.is_complex() and not isinstance(x, Hollow):
        return _Complex.of(*torch.view_as_real(x.detach().resolve_conj()).unbind(-1))
    return x


def _parts(x: Any) -> tuple[Any, Any]:
    """The imaginary part of a real operand is None."""
    if isinstance(x, complex):
        return x.real, x.imag
    return x.parts if isinstance(x, _Complex) else (x, None)


def _mul(x: Any, y: Any) -> _Complex:
    (a, b), (c, d) = _parts(x), _parts(y)
    if b is None or d is None:
        return _Complex.of(a * c, a * d if b is None else b * c)
    return _Complex.of(a * c - b * d, a * d + b * c)


def _add(x: Any, y: Any, alpha: float = 1) -> _Complex:
    (a, b), (c, d) = _parts(x), _parts(y)
    real = torch.add(a, c, alpha=alpha)
    b = torch.zeros_like(real) if b is None else b
    return _Complex.of(real, b if d is None else torch.add(b, d, alpha=alpha))


def _div(x: Any, y: Any) -> Any:
    return NotImplemented if _is_complex(y) else _Complex.of(*(part / y for part in x.parts))


def _polar(size: Any, angle: Any) -> _Complex:
    return _Complex.of(size * angle.cos(), size * angle.sin())


def _sgn(x: _Complex) -> _Complex:
    size = torch.hypot(*x.parts)
    return _Complex.of(*(torch.where(size == 0, 0, part / size) for part in x.parts))


def _view_as_real(x: _Complex) -> Any:
    result = torch.stack(x.parts, -1)
    # A write to either side of this view would not reach the other.
    result.cell.writable = False
    for part in x.parts:
        if isinstance(part, Hollow):
            part.cell.sharers.add(result.cell)
    return result


def _converted(x: Any, dtype: Any = None, **_placement: Any) -> Any:
    dtype = dtype or x.dtype
    real, imag = _parts(x)
    if not dtype.is_complex:
        return real.to(dtype, copy=True) if dtype.is_floating_point else NotImplemented
    parts = (real, torch.zeros_like(real) if imag is None else imag)
    return _Complex.of(*(part.to(dtype.to_real(), copy=True) for part in parts))


_MAKERS: dict[str, Callable[..., Any]] = {
    "complex": lambda real, imag: _Complex.of(real.clone(), imag.clone()),
    "polar": _polar,
    "view_as_complex": lambda x: _Complex.of(*x.unbind(-1)),
}
_RULES: dict[str, Callable[..., Any]] = {
    **_MAKERS,
    "view_as_real": _view_as_real,
    "_to_copy": _converted,
    "mul": _mul,
    "div": _div,
    "add": _add,
    "sub": lambda x, y, alpha=1: _add(x, y, -alpha),
    "exp": lambda x: _polar(x.parts[0].exp(), x.parts[1]),
    "sgn": _sgn,
    "abs": lambda x: torch.hypot(*x.parts),
    **dict.fromkeys(("_conj", "_conj_physical"), lambda x: _Complex.of(x.parts[0], -x.parts[1])),
}


def run(op: Any, name: str, args: Any, options: dict[str, Any]) -> Any:
    """The result of an op on complex tensors, or NotImplemented."""
    if op._schema.is_mutable:
        return NotImplemented
    if name in _RULES:
        return _RULES[name](*args, **options)
    operands = tensors_in(args[:1])
    retypes = any(isinstance(x, torch.dtype) for x in (*args, *options.values()))
    if name not in _LINEAR or retypes or not all(isinstance(x, _Complex) for x in operands):
        return NotImplemented
    # A part may be strided where the complex tensor is dense, which a view would refuse.
    op = torch.ops.aten.reshape if name in ("view", "_unsafe_view") else op
    real, imag = (
        op(mapped(lambda x, i=i: x.parts[i], args[0]), *args[1:], **options)  # type: ignore[misc]
        for i in (0, 1)
    )
    if isinstance(real, torch.Tensor):
        return _Complex.of(real, imag)
    return list(map(_Complex.of, real, imag))
