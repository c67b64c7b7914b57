"""Runs PyTorch's own CUDA ops on the CPU, on the same bytes.

PyTorch's wheel holds no PTX, so its kernels cannot be executed. Tensors stay real CUDA tensors, and
only the kernel that the dispatcher ends at is replaced. So autograd, autocast, views and C++
extensions all work as they do on a GPU."""

import contextlib
import functools
import warnings
from collections.abc import Callable
from typing import Any

import torch

from . import control, cpu_kernels, tensors, undefined
from .tensors import CPU, Use

# These allocate, or change only a tensor's description.
_LEFT_ALONE = {
    "empty",
    "empty_strided",
    "resize_",
    "set_",
    "record_stream",
    "is_set_to",
    "_efficientzerotensor",
    "_fused_sdp_choice",
    "_use_cudnn_ctc_loss",
    "_resize_output_",
}
# These would choose among kernels that only CUDA has.
_ALSO_REPLACED = ["convolution"]
# These write every element of their first argument, and read none.
_OVERWRITE = {
    "fill_",
    "zero_",
    "normal_",
    "uniform_",
    "random_",
    "bernoulli_",
    "exponential_",
    "cauchy_",
    "geometric_",
    "log_normal_",
}
# These take tensors of the CPU beside CUDA's.
_MIX_DEVICES = ("index", "_index_put", "_ctc_loss", "_foreach", "_fused_", "linspace", "logspace")
# The host waits for these, since it needs a result.
_WAIT = {
    "_local_scalar_dense",
    "equal",
    "nonzero",
    "masked_select",
    "_unique2",
    "unique_consecutive",
    "unique_dim",
    "bincount",
}

_libraries: list[Any] = []  # A kernel is registered for as long as its library lives.


def _each(function: Callable[[torch.Tensor], Any], value: Any) -> Any:
    if isinstance(value, torch.Tensor):
        return function(value)
    if type(value) is list or isinstance(value, tuple):
        return [_each(function, one) for one in value]
    return value


def _flatten(value: Any) -> list[Any]:
    return (
        [leaf for one in value for leaf in _flatten(one)]
        if isinstance(value, (list, tuple))
        else [value]
    )


class _Call:
    """One call of an op: its arguments on the CPU, and the way back for its results."""

    def __init__(self, op: "_Op", args: tuple[Any, ...], options: dict[str, Any]) -> None:
        self.op = op
        self.originals: dict[int, torch.Tensor] = {}  # By the id of each one's twin on the CPU.
        self.states: dict[int, torch.Tensor] = {}
        self.changed: list[torch.Tensor] = []
        self.outs: set[int] = set()
        self.seed: int | None = None
        self.generator = None
        self.args = [self._take(*pair) for pair in zip(op.parameters.values(), args, strict=False)]
        self.options = {
            name: self._take(op.parameters[name], value) for name, value in options.items()
        }
        if op.is_random:
            self.seed = cpu_kernels.next_seed(self.generator)

    def _take(self, parameter: Any, value: Any) -> Any:
        if isinstance(value, torch.Generator):
            if value.device.type != "cuda":
                raise RuntimeError(
                    f"Expected a 'cuda' device type for generator but found '{value.device.type}'"
                )
            self.generator = value
            return None
        if isinstance(value, torch.device):
            return CPU
        if parameter.name in self.op.wrapped and isinstance(value, (int, float, complex)):
            # The dispatcher has unwrapped a number, which this op does not take back.
            return torch.tensor(
                value,
                dtype=torch.result_type(next(iter(self.originals.values()), value), value),
                device=CPU,
            )
        return _each(functools.partial(self._twin, parameter), value)

    def _twin(self, parameter: Any, tensor: torch.Tensor) -> torch.Tensor:
        is_changed = (
            parameter.alias_info is not None
            and parameter.alias_info.is_write
            or parameter.name.startswith("running_")
        )
        if not tensor.is_cuda:
            if (tensor.dim() > 0 or is_changed) and not self.op.mixes_devices:
                raise RuntimeError(
                    "Expected all tensors to be on the same device, but found at least two "
                    "devices, cuda:0 and cpu!"
                )
            return tensor
        if is_changed and parameter.kwarg_only:
            # The op may resize it.
            twin = torch.empty_like(tensor, device=CPU)
            self.outs.add(id(twin))
        else:
            use = (
                Use.READS
                if not is_changed
                else Use.OVERWRITES
                if self.op.overwrites
                else Use.UPDATES
            )
            twin, has_undefined = tensors.on_cpu(tensor, use, self.op.label)
            if has_undefined:
                self.states[id(twin)] = tensors.states_of(tensor)
        self.originals[id(twin)] = tensor
        if is_changed:
            self.changed.append(twin)
        return twin

    def _compute(self, args: list[Any], options: dict[str, Any]) -> Any:
        with contextlib.nullcontext() if self.seed is None else cpu_kernels.seeded(self.seed):
            return self.op.kernel(*args, **options)

    def _attempt(self, replace: Callable[[torch.Tensor], torch.Tensor]) -> list[Any]:
        once = functools.cache(replace)
        returned = self._compute(
            _each(once, self.args),
            {name: _each(once, value) for name, value in self.options.items()},
        )
        return _flatten(returned) + [once(twin) for twin in self.changed]

    def _states_of_results(self) -> list[torch.Tensor | None]:
        try:
            return undefined.follow(self._attempt, self.states)
        except undefined.DecidesTheResult:
            for key in self.states:
                tensors.reach_host(self.originals[key])
            return []

    def _store(self, result: torch.Tensor, into: torch.Tensor) -> torch.Tensor:
        tensors.on_cpu(into, Use.OVERWRITES, self.op.label)[0].copy_(result)
        return into

    def _give(self, result: torch.Tensor) -> torch.Tensor:
        if id(result) in self.originals:
            return self.originals[id(result)]
        if result.layout != torch.strided:
            control.doubt("PyTorch's sparse tensors do not work on the virtual GPU")

        return self._store(result, torch.empty_like(result, device="cuda"))

    def run(self) -> Any:
        states = self._states_of_results() if self.states else []
        returned = self._compute(self.args, self.options)
        for twin in self.changed:
            original = self.originals[id(twin)]
            if original.shape != twin.shape:
                original.resize_(twin.shape)
            if id(twin) in self.outs or twin.untyped_storage().resizable():
                self._store(twin, original)
        results = _each(self._give, returned)
        if states:
            written = _flatten(results) + [self.originals[id(twin)] for twin in self.changed]
            for result, own in zip(written, states, strict=True):
                if own is not None:
                    tensors.set_states(result, own)
        if self.op.waits:
            tensors.wait_for_stream()
        return tuple(results) if isinstance(returned, tuple) else results


class _Op:
    """What a call needs to know of an op. It is worked out at the op's first call."""

    def __init__(self, full_name: str) -> None:
        name, _, overload = full_name.partition(".")
        op = getattr(getattr(torch.ops.aten, name), overload or "default")
        self.label = f"PyTorch's {name}".encode()
        self.kernel = cpu_kernels.kernel_for(op)
        self.parameters = {one.name: one for one in op._schema.arguments}
        takes_numbers = torch._C._should_allow_numbers_as_tensors(name)
        self.wrapped = {
            one.name
            for one in op._schema.arguments
            if str(one.type) == "Tensor" and not takes_numbers
        }
        self.is_random = torch.Tag.nondeterministic_seeded in op.tags
        self.overwrites = name in _OVERWRITE
        self.mixes_devices = name.startswith(_MIX_DEVICES)
        self.waits = name in _WAIT


_op_named = functools.cache(_Op)


def _redirect(name: str, *args: Any, **options: Any) -> Any:
    if control.is_sampling and name in ("zero_", "fill_.Scalar") and tensors.fill_giant(*args):
        return args[0]
    return _Call(_op_named(name), args, options).run()


def _copy(to: torch.Tensor, source: torch.Tensor, non_blocking: bool = False) -> torch.Tensor:
    label = b"PyTorch's copy_"
    if not isinstance(source, torch.Tensor):
        return to.fill_(source)
    values, has_undefined = (
        tensors.on_cpu(source, Use.READS, label) if source.is_cuda else (source, False)
    )
    if has_undefined and not to.is_cuda:
        tensors.reach_host(source)
    states = tensors.states_of(source) if has_undefined and to.is_cuda else None
    if to.is_cuda != source.is_cuda:
        control.unguard_host()
    (tensors.on_cpu(to, Use.OVERWRITES, label)[0] if to.is_cuda else to).copy_(values)
    if states is not None:
        tensors.set_states(to, states)
    if to.is_cuda != source.is_cuda and not (non_blocking and (source.is_cpu or to.is_pinned())):
        tensors.wait_for_stream()
    return to


def _is_view(name: str) -> bool:
    packet, _, overload = name.partition(".")
    returns = torch._C._get_schema(f"aten::{packet}", overload).returns
    return any(one.alias_info is not None and not one.alias_info.is_write for one in returns)


def install() -> None:
    library = torch.library.Library("aten", "IMPL")
    _libraries.append(library)
    registered = torch._C._dispatch_get_registrations_for_dispatch_key("CUDA")
    names = [name.removeprefix("aten::") for name in registered if name.startswith("aten::")]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # PyTorch warns of each kernel that is replaced.
        for name in names + _ALSO_REPLACED:
            if name.partition(".")[0] not in _LEFT_ALONE and not _is_view(name):
                library.m.impl(name, "CUDA", functools.partial(_redirect, name))
        library.m.impl("copy_", "CUDA", _copy)
    # These bring kernels of their own, with no PTX.
    torch._C._set_cudnn_enabled(False)
    torch.backends.cuda.enable_flash_sdp(False)
    torch.backends.cuda.enable_mem_efficient_sdp(False)
    torch.backends.cuda.enable_cudnn_sdp(False)
