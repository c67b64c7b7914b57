"""Writes the target file for a candidate and a reference that come with only shapes and dtypes."""

import contextlib
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import ml_dtypes
import numpy as np

from kerncheck_guest import control

from . import functions, gradients, result_shapes
from .arrays import Array, dtype_name, from_numpy, is_supported, numpy_dtype, to_numpy
from .functions import Function
from .notation import NAME, Shape, Shapes, as_statements, document, least_size, spec_names
from .standalone import autotuning, calls
from .wire import Refusal

Named = tuple[str, Function]

_DEFAULT_RANGE = (1, 64)
_MAX_ELEMENTS = 1 << 26
# As far as loss scaling goes. Beyond that, a backward pass that multiplies by a mask of zeros
# would differ from one that selects, although no training step could use either result.
_LARGEST_GRADIENT = 65504


def _precision(dtype: str) -> float:
    return ml_dtypes.finfo(numpy_dtype(dtype)).nmant if "f" in dtype else math.inf


def _samples(inputs: list[dict[str, Any]], dims: Mapping[str, Any]) -> list[Array]:
    """Inputs of the smallest sizes, with values that any function can take."""
    samples = []
    for item in inputs:
        shape = [least_size(size, dims) for size in item["shape"]]
        if math.prod(shape) > _MAX_ELEMENTS:
            raise Refusal(
                f"the shape {shape} has more than the limit of {_MAX_ELEMENTS} elements; a "
                "named size with a range that starts small may go further"
            )
        samples.append(
            np.full(shape, "f" in item["dtype"] or item["dtype"] == "bool").astype(
                numpy_dtype(item["dtype"])
            )
        )
    return samples


@dataclass
class Pair:
    """The arguments of `check` or `verify`: a candidate function, the reference or spec that it
    must match, and its inputs' shapes and dtypes. `target_file` writes them as a target file."""

    candidate: Named
    reference: Named | None
    spec: str
    shapes: Shapes
    dtypes: Sequence[str] | Mapping[str, str]
    dims: Mapping[str, Any]
    arrays: str = ""
    strides: str = ""
    tensors: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    device: str = "cpu"
    hint: str = ""  # The framework that the dtype came from.
    grad: bool = False
    _found: dict[int, str] = field(default_factory=dict)

    def target_file(self, tries_candidate: bool = True) -> str:
        spec = as_statements(self.spec)
        shapes = self._shapes()
        dims = self._dims(shapes, spec)
        names = self._input_names(spec, len(shapes), dims)
        for name in {
            *self.tensors,
            *(self.dtypes if isinstance(self.dtypes, Mapping) else ()),
        } - set(names):
            raise Refusal(f"there is no input '{name}'; the inputs are {', '.join(names)}")
        layout = {"strides": self.strides} if self.strides else {}
        inputs = {
            name: {"dtype": dtype, "shape": list(shape)} | layout | dict(self.tensors.get(name, {}))
            for name, shape, dtype in zip(names, shapes, self._dtypes(names), strict=True)
        }
        if self.device == "gpu":
            functions.move_to_gpu(self.candidate[1])
            self.hint = self.hint or "torch" * control.is_active()
        self._flatten_results(list(inputs.values()), dims, tries_candidate)
        results = self._result_dtypes(list(inputs.values()), dims, tries_candidate)
        if spec:
            outputs = spec_names(spec)[1][-len(results) :]
        else:
            stem = "out" + "_" * any(name.startswith("out") for name in (*names, *dims))
            outputs = [stem + (str(i) if len(results) > 1 else "") for i in range(len(results))]
        for name in set(outputs) & set(names):
            raise Refusal(f"the spec assigns the input {name}; give the result a name of its own")
        tensors = inputs | {
            name: {"dtype": dtype} for name, dtype in zip(outputs, results, strict=False)
        }

        upstream: dict[str, Any] = {}
        weights: dict[str, Any] = {}
        if self.grad:
            upstream = self._upstream(inputs, dict(zip(outputs, results, strict=True)), dims)
            found = {
                f"d_{n}": {"dtype": x["dtype"]} for n, x in inputs.items() if "f" in x["dtype"]
            }
            assert self.reference
            weights = gradients.shared_weights(self.candidate[1], self.reference[1])
            for name, x in weights.items():
                label = "d_" + re.sub(r"\W", "_", name, flags=re.ASCII)
                while label in found or label in upstream:
                    label += "_"
                found[label] = {"dtype": dtype_name(x.dtype)}
            for name in {*upstream, *found} & {*tensors, *dims}:
                raise Refusal(f"a gradient is called {name}, so give that input another name")
            tensors |= upstream | found

        def call(named: Named) -> dict[str, Any]:
            arrays = self._arrays_of(named[1])
            name = (
                gradients.named_with_gradients(named[0], len(names), list(weights))
                if self.grad
                else named[0]
            )
            return {"function": name, "arrays": arrays, "args": [*names, *upstream]}

        tables = {"dims": dims, "tensors": tensors, "python": call(self.candidate)}
        if self.reference:
            tables["reference"] = call(self.reference) | {"audit": True}
        return document({"spec": spec} if spec else {}, tables)

    def accepts(self, shapes: Sequence[Sequence[int]]) -> bool:
        """Whether the reference, or else the candidate, takes inputs of these shapes."""
        assert isinstance(self.dtypes, Mapping)
        inputs = [
            {"dtype": dtype, "shape": shape}
            for dtype, shape in zip(self.dtypes.values(), shapes, strict=True)
        ]
        return (
            self._observe((self.reference or self.candidate)[1], _samples(inputs, {})) is not None
        )

    def _arrays_of(self, function: Function) -> str:
        return self._found.get(id(function)) or self._frameworks(function)[0]

    def _upstream(
        self, inputs: Mapping[str, Any], outputs: Mapping[str, str], dims: Mapping[str, Any]
    ) -> dict[str, Any]:
        """An input for the upstream gradient of each floating-point result."""
        if self.spec or not self.reference:
            raise Refusal("gradients are taken from the reference, so give one, and no spec")
        reference = self.reference[1]
        if "numpy" in (self._arrays_of(self.candidate[1]), self._arrays_of(reference)):
            raise Refusal("gradients need PyTorch or JAX functions, and NumPy has none")
        for what, dtypes in (
            ("input", [x["dtype"] for x in inputs.values()]),
            ("result", outputs.values()),
        ):
            if not any("f" in dtype for dtype in dtypes):
                raise Refusal(f"gradients need a floating-point {what}, and there is none")

        def shapes_at(sizes: Mapping[str, int]) -> result_shapes.Shapes | None:
            try:
                samples = _samples(list(inputs.values()), sizes)
                return [
                    part.shape
                    for part in self._call(reference, self._arrays_of(reference), samples)
                ]
            except Exception:
                return None  # If such sizes are allowed, the search will say what goes wrong.

        shapes = result_shapes.fit(shapes_at, dims, [x["shape"] for x in inputs.values()])
        return {
            f"d_{name}": {
                "dtype": dtype,
                "shape": [gradients.POOL] if shape is None else shape,
                "strides": "expanded",
                "range": [-_LARGEST_GRADIENT, _LARGEST_GRADIENT],
            }
            for (name, dtype), shape in zip(outputs.items(), shapes, strict=True)
            if "f" in dtype
        }

    def _call_on(
        self, function: Function, arrays: str, samples: list[Array]
    ) -> tuple[Any, list[Any]]:
        """What the function returns, and its arguments afterwards. A reference may be written for
        either device."""
        is_candidate = function is self.candidate[1]
        *first, last = (
            ["cpu"]
            if arrays == "numpy" or self.device == "cpu"
            else ["gpu"]
            if is_candidate
            else ["cpu", "gpu"]
        )

        def on(device: str) -> tuple[Any, list[Any]]:
            if control.is_active():
                control.reset()
            with (
                functions.calling(arrays, any(s.itemsize == 8 for s in samples)),
                autotuning.choosing(0, {}),
            ):
                args = [from_numpy(s.copy(), arrays, device) for s in samples]
                return function(*args), args

        for device in first:
            with contextlib.suppress(Exception):
                return on(device)
        return on(last)

    def _observe(self, function: Function, samples: list[Array]) -> tuple[Any, set[int]] | None:
        """What a call returns, and the places of the arguments that it changes. None if it
        fails."""
        for arrays in self._frameworks(function):
            with contextlib.suppress(Exception):
                returned, args = self._call_on(function, arrays, samples)
                return returned, {
                    i for i, x in enumerate(args) if to_numpy(x).tobytes() != samples[i].tobytes()
                }
        return None

    def _flatten_results(
        self, inputs: list[dict[str, Any]], dims: Mapping[str, Any], tries_candidate: bool
    ) -> None:
        """Wraps both functions, if they return None or nested tuples, or if both work on an
        argument in place."""
        if not self.reference or self.spec:
            return
        samples = _samples(inputs, result_shapes.small_sizes(dims))
        for x in samples:
            if "f" in dtype_name(x.dtype):
                x[...] = np.resize([-1.5, 0.75, 2], x.shape)
        returned, changed = self._observe(self.reference[1], samples) or ([0], set())
        parts = list(returned) if isinstance(returned, tuple | list) else [returned]
        is_nested = any(part is None or isinstance(part, tuple | list | Mapping) for part in parts)
        if (
            tries_candidate
            and (changed or self.device == "gpu")
            and (ours := self._observe(self.candidate[1], samples))
        ):
            is_nested |= isinstance(ours[0], tuple | list) and any(
                part is None or isinstance(part, tuple | list) for part in ours[0]
            )
            # A reference may merely be careless with its copy of an input.
            changed &= ours[1] if calls.leaves_of(returned) else changed
        if not changed and not is_nested:
            return
        places = sorted(changed)
        listed = "".join(f" {place}" for place in places)
        self.candidate = (
            f"{self.candidate[0]}[flat{listed}]",
            calls.flattened(self.candidate[1], places, copies=False),
        )
        self.reference = (
            f"{self.reference[0]}[flat copy{listed}]",
            calls.flattened(self.reference[1], places, copies=True),
        )
        for place in places:
            inputs[place] |= {"scratch": True} | (
                {"strides": "any"} if inputs[place].get("strides") == "expanded" else {}
            )

    def _call(self, function: Function, arrays: str, samples: list[Array]) -> list[Array]:
        returned = self._call_on(function, arrays, samples)[0]
        return [
            to_numpy(part)
            for part in (returned if isinstance(returned, tuple | list) else [returned])
        ]

    def _dims(self, shapes: list[Shape], spec: str) -> dict[str, Any]:
        sizes = [size for shape in shapes for size in shape if isinstance(size, str)]
        used = re.findall(rf"\b{NAME}\b(?!\s*\()", " ".join(sizes))
        elsewhere = re.findall(NAME, f"{spec} {list(self.dims.values())} {self.tensors}")
        for name in set(self.dims) - {*used, *elsewhere}:
            raise Refusal(
                f"no shape has the dimension '{name}'; they have {', '.join(used) or 'none'}"
            )
        return {name: _DEFAULT_RANGE for name in used if name not in self.dims} | dict(self.dims)

    def _shapes(self) -> list[Shape]:
        shapes = list(self.shapes.values()) if isinstance(self.shapes, Mapping) else self.shapes

        def is_size(size: Any) -> bool:
            return isinstance(size, str) or isinstance(size, int | np.integer) and bool(size >= 0)

        if not isinstance(shapes, list | tuple) or not shapes:
            raise Refusal("shapes must list one shape for each input, as in [(16, 64), (64, 8)]")
        if isinstance(shapes, tuple) and all(map(is_size, shapes)):
            shapes = [shapes]
        result: list[Any] = [[shape] if is_size(shape) else shape for shape in shapes]
        for shape in result:
            if not isinstance(shape, list | tuple) or not all(map(is_size, shape)):
                raise Refusal(
                    f"a shape holds names and whole numbers from 0 up, and {shape} does not"
                )
        return result

    def _input_names(self, spec: str, count: int, dims: Mapping[str, Any]) -> list[str]:
        if isinstance(self.shapes, Mapping):
            return list(self.shapes)
        signatures = [
            functions.parameters(named[1]) for named in (self.candidate, self.reference) if named
        ]
        if spec:
            free = [name for name in spec_names(spec)[0] if name not in dims]
            if len(free) != count:
                raise Refusal(
                    f"the spec reads {', '.join(free) or 'nothing'}, but there are {count} shape(s)"
                )
            return next((names for names in signatures if sorted(names) == sorted(free)), free)
        for names in signatures:
            if len(names) == count and all(
                re.fullmatch(NAME, n) and n[0] != "_" and n not in dims for n in names
            ):
                return names
        return [f"x{i}" if count > 1 else "x" for i in range(count)]

    def _dtypes(self, names: list[str]) -> list[str]:
        if isinstance(self.dtypes, Mapping):
            return [self.dtypes.get(name, "f32") for name in names]
        if len(self.dtypes) not in (1, len(names)):
            raise Refusal(f"there are {len(names)} inputs, but {len(self.dtypes)} dtypes")
        return list(self.dtypes) * (len(names) // len(self.dtypes))

    def _result_dtypes(
        self, inputs: list[dict[str, Any]], dims: Mapping[str, Any], tries_candidate: bool
    ) -> list[str]:
        """The outputs' dtypes. They are the candidate's, unless it returns one that is narrower
        than both the reference's and the inputs'."""
        theirs: list[str] | str = (
            self._try(self.reference[1], inputs, dims) if self.reference else []
        )
        if isinstance(theirs, str):
            raise Refusal(f"the reference {theirs}")
        ours = self._try(self.candidate[1], inputs, dims) if tries_candidate else ""
        if isinstance(ours, str) or (theirs and len(ours) != len(theirs)):
            return theirs or [inputs[0]["dtype"]]  # The first case will show what is wrong.
        given = min((item["dtype"] for item in inputs), key=_precision)
        least = [min(dtype, given, key=_precision) if "f" in dtype else dtype for dtype in theirs]
        return [
            wanted
            if "f" in wanted and (_precision(own) < _precision(wanted) or "f" not in own)
            else own
            for own, wanted in zip(ours, least or ours, strict=True)
        ]

    def _frameworks(self, function: Function) -> list[str]:
        if self.device == "gpu" and control.is_active() and function is self.candidate[1]:
            return [self.arrays or "torch"]
        both = [named[1] for named in (self.candidate, self.reference) if named]
        partners = [name for other in both for name in functions.named_frameworks(other)]
        likely = functions.likely_frameworks(
            function, [*self._found.values(), *partners, self.hint]
        )
        return [self.arrays] if self.arrays else likely

    def _try(
        self, function: Function, inputs: list[dict[str, Any]], dims: Mapping[str, Any]
    ) -> list[str] | str:
        """The dtypes of a function's results on the smallest inputs, or what went wrong."""
        samples = _samples(inputs, dims)
        failures = []
        for arrays in self._frameworks(function):
            try:
                dtypes = [part.dtype for part in self._call(function, arrays, samples)]
            except Exception as error:
                failures.append(f"raises {functions.describe_error(error)}")
                continue
            if dtypes and all(map(is_supported, dtypes)):
                self._found[id(function)] = arrays
                return [dtype_name(dtype) for dtype in dtypes]
            failures.append("returns something other than arrays of a known dtype")
        return f"{failures[0]}, given inputs of shapes {', '.join(str(s.shape) for s in samples)}"
