"""Writes the target file for a candidate and a reference that come with only shapes and dtypes."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import ml_dtypes
import numpy as np

from . import functions
from .arrays import dtype_name, from_numpy, is_supported, numpy_dtype, to_numpy
from .functions import Function
from .notation import NAME, Shape, Shapes, as_statements, document, least_size, spec_names
from .wire import Refusal

Named = tuple[str, Function]

_DEFAULT_RANGE = (1, 64)
_MAX_ELEMENTS = 1 << 26


def _precision(dtype: str) -> float:
    return ml_dtypes.finfo(numpy_dtype(dtype)).nmant if "f" in dtype else math.inf


@dataclass
class Pair:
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

        def call(named: Named) -> dict[str, Any]:
            arrays = self._found.get(id(named[1])) or self._frameworks(named[1])[0]
            return {"function": named[0], "arrays": arrays, "args": names}

        tables = {"dims": dims, "tensors": tensors, "python": call(self.candidate)}
        if self.reference:
            tables["reference"] = call(self.reference) | {"audit": True}
        return document({"spec": spec} if spec else {}, tables)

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
        """The candidate's, unless one is narrower than both the reference's and the inputs."""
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
        both = [named[1] for named in (self.candidate, self.reference) if named]
        partners = [name for other in both for name in functions.named_frameworks(other)]
        likely = functions.likely_frameworks(
            function, [*self._found.values(), *partners, self.hint]
        )
        return [self.arrays] if self.arrays else likely

    def _try(
        self, function: Function, inputs: list[dict[str, Any]], dims: Mapping[str, Any]
    ) -> list[str] | str:
        """The dtypes of its results on the smallest inputs, or what went wrong."""
        samples = []
        for item in inputs:
            shape = [least_size(size, dims) for size in item["shape"]]
            if math.prod(shape) > _MAX_ELEMENTS:
                raise Refusal(
                    f"the shape {shape} has more than the limit of {_MAX_ELEMENTS} elements"
                )
            samples.append(
                np.full(shape, "f" in item["dtype"] or item["dtype"] == "bool").astype(
                    numpy_dtype(item["dtype"])
                )
            )
        failures = []
        for arrays in self._frameworks(function):
            try:
                with functions.calling(arrays, any(s.itemsize == 8 for s in samples)):
                    device = "cpu" if arrays == "numpy" else self.device
                    returned = function(*(from_numpy(s.copy(), arrays, device) for s in samples))
                parts = returned if isinstance(returned, tuple | list) else [returned]
                dtypes = [to_numpy(part).dtype for part in parts]
            except Exception as error:
                failures.append(f"raises {functions.describe_error(error)}")
                continue
            if dtypes and all(map(is_supported, dtypes)):
                self._found[id(function)] = arrays
                return [dtype_name(dtype) for dtype in dtypes]
            failures.append(f"returns {type(returned).__name__}, and not arrays of a known dtype")
        return f"{failures[0]}, given inputs of shapes {', '.join(str(s.shape) for s in samples)}"
