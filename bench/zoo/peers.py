"""The judges that kerncheck is compared with. Each returns True if it accepts a kernel.

All run at the problem's typical size, on valid indices, scales and masks. Where ties leave several
right answers they compare the elements picked rather than their indices, and scatter to distinct
rows.
"""

from collections.abc import Callable
from typing import Any

import ml_dtypes
import numpy as np

from .model import DTYPES, FLOATS, Array, Kernel, Problem

Inputs = tuple[Array, ...]


def leaves(problem: Problem, args: Inputs, result: Any) -> Inputs:
    """The outputs, in a form that every peer can compare."""
    parts = result if isinstance(result, tuple) else (result,)
    if problem.free_ties and not problem.indices:
        return (np.take_along_axis(args[0], parts[0].reshape(len(args[0]), -1), -1),)
    return tuple(x.astype(np.int8) if x.dtype == ml_dtypes.int4 else x for x in parts)


def actual(kernel: Kernel, args: Inputs) -> Inputs:
    return leaves(kernel.problem, args, kernel.function(*args))


def expected(problem: Problem, args: Inputs, wide: Any = np.float64) -> Inputs:
    """The reference, rounded to the outputs' dtypes.

    Codes must match exactly, so a quantizer's reference divides in f32 as its kernels do.
    """
    if "q = quantize" in problem.spec:
        wide = np.float32
    return leaves(problem, args, problem.evaluate(problem.reference, args, wide))


def is_data(problem: Problem, name: str) -> bool:
    """Whether an input may hold any value of its dtype."""
    limited = "range" in problem.tensors.get(name, {})
    return not (limited or name in problem.indices or problem.dtype[name] == "bool")


def normal_input(problem: Problem, name: str, rng: np.random.Generator) -> Array:
    shape, dtype = problem.shape(name), problem.dtype[name]
    limits = problem.tensors.get(name, {})
    x: Array
    if name in problem.scales:
        x = problem.scales[name] * rng.uniform(0.75, 1.5, shape)
    elif name in problem.indices:
        x = rng.choice(problem.size[problem.indices[name]], shape, replace=not problem.free_ties)
    elif dtype == "bool":
        x = rng.random(shape) < 0.7
    elif dtype in FLOATS:
        x = rng.standard_normal(shape)
    else:
        info = ml_dtypes.iinfo(DTYPES[dtype])
        low, high = limits.get("range", (int(info.min), int(info.max)))
        x = rng.integers(low, high + 1, shape)
    return (np.sort(x) if limits.get("sorted") else x).astype(DTYPES[dtype])


def normal_inputs(problem: Problem, seed: int) -> Inputs:
    rng = np.random.default_rng(seed)
    return tuple(normal_input(problem, name, rng) for name in problem.shapes)


def normal_pairs(kernel: Kernel, seed: int, wide: Any) -> list[tuple[Array, Array]]:
    args = normal_inputs(kernel.problem, seed)
    return list(zip(actual(kernel, args), expected(kernel.problem, args, wide), strict=True))


def assert_close(kernel: Kernel, seed: int, wide: Any = np.float64) -> bool:
    """`torch.testing.assert_close` at its defaults, on normal inputs."""
    import torch

    def tensor(x: Array) -> Any:
        if x.dtype == ml_dtypes.bfloat16:
            return torch.from_numpy(x.astype(np.float32)).bfloat16()
        # Distinct 8- and 4-bit floats stay far apart in f32, so this is PyTorch's exact comparison.
        return torch.from_numpy(x if x.dtype.isbuiltin == 1 else x.astype(np.float32))

    try:
        for got, wanted in normal_pairs(kernel, seed, wide):
            torch.testing.assert_close(tensor(got), tensor(wanted))
    except AssertionError:
        return False
    return True


def allclose(kernel: Kernel, seed: int, wide: Any = np.float64) -> bool:
    """allclose at rtol = atol = 1e-2, on normal inputs."""
    return all(
        np.allclose(got.astype(np.float64), wanted.astype(np.float64), rtol=1e-2, atol=1e-2)
        for got, wanted in normal_pairs(kernel, seed, wide)
    )


def xprof_suite(problem: Problem, seed: int, tier: str) -> list[dict[str, Any]]:
    """XProf's batches. It generates one dtype at a time, so mixed dtypes are zipped together."""
    from xprof.xparity import numerical_generator as generator

    names = list(problem.shapes)
    shapes = [problem.shape(name) for name in names]
    suites = {
        dtype: generator.generate_test_suite(shapes, np.dtype(DTYPES[dtype]).name, tier, seed)
        for dtype in (problem.dtype[name] for name in names if is_data(problem, name))
        if dtype != "i4"
    }

    def argument(position: int, batch: int) -> Any:
        name, shape = names[position], shapes[position]
        dtype, own_seed = problem.dtype[name], seed + 100 * batch + position
        if is_data(problem, name) and dtype in suites:
            return suites[dtype][batch % len(suites[dtype])]["args"][position]
        if dtype == "bool":
            kind = ("bernoulli", "causal", "padding")[batch % 3]
            return generator.generate_mask_tensor(shape, kind, seed=own_seed)
        if problem.tensors.get(name, {}).get("sorted"):
            segments = problem.tensors[name]["range"][1] + 1
            return generator.generate_segment_ids_tensor(shape, segments, seed=own_seed)
        if name in problem.indices and not problem.free_ties:
            bound = problem.size[problem.indices[name]]
            return generator.generate_index_tensor(shape, bound, seed=own_seed)
        return normal_input(problem, name, np.random.default_rng(own_seed))

    longest = max(suites.values(), key=len, default=[{"name": "normal", "regime": "normal"}])
    suite = [
        batch | {"args": tuple(argument(position, i) for position in range(len(names)))}
        for i, batch in enumerate(longest)
    ]
    if "attention" in problem.spec:
        (heads, queries, width), (key_heads, keys, _) = shapes[:2]
        dtype = np.dtype(DTYPES[problem.dtype["q"]]).name
        regimes = ["attention_normal", "attention_large_logits"]
        for batch in generator.generate_attention_suite(
            1, heads, queries, keys, width, dtype, key_heads, regimes=regimes, seed=seed
        ):
            suite.append(batch | {"args": (*(x[0] for x in batch["args"]), *suite[0]["args"][3:])})
    return suite


def xprof_reports(
    kernel: Kernel,
    suite: list[dict[str, Any]],
    settings: Callable[[Any], dict[str, Any]],
    wide: Any = np.float64,
) -> list[Any]:
    """One report for each output, since a run of the validator has a single output dtype."""
    from xprof.xparity import numerical_validator as validator

    problem = kernel.problem
    # XProf fails any NaN or infinity, even one that the reference shares.
    suite = [
        batch
        for batch in suite
        if all(
            np.isfinite(x.astype(np.float64)).all() for x in expected(problem, batch["args"], wide)
        )
    ]
    with np.errstate(all="ignore"):
        return [
            validator.validate_kernels(
                lambda *args, i=i: expected(problem, args, wide)[i],
                lambda *args, i=i: actual(kernel, args)[i],
                [problem.shape(name) for name in problem.shapes],
                dtype_str=leaf.dtype.name,
                test_suite=suite,
                regimes="all",
                device_kind="cpu",
                **settings(leaf.dtype),
            )
            for i, leaf in enumerate(expected(problem, suite[0]["args"], wide))
        ]


def best_settings(dtype: Any) -> dict[str, Any]:
    if "float" not in dtype.name:
        return {}  # Integers must match exactly under every contract.
    tolerance = 3e-6 if dtype == np.float32 else float(ml_dtypes.finfo(dtype).eps) / 16
    return {"contract": "row_rel_l2", "rel_l2_tol": tolerance, "row_factor": 20}


def xprof(kernel: Kernel, seed: int, tier: str = "presubmit") -> bool:
    """XProf's validator, at the settings with the fewest errors on this very set.

    Tried with XProf 2.24.4 on seed 0, each on all regimes, on normal inputs only, and without the
    cancellation regime, the boundary regime or both:

    - `ulp` at its default limits and at its hard ceilings;
    - `sqnr` strict with margins of 0, 6 and 12 dB, not strict, and both six-gate presets;
    - `row_rel_l2` with row factors of 2, 5 and 20, and either one tolerance from 1e-5 to 1e-2, or
      1e-6 to 1e-4 for f32 and 1/32 to 2 epsilons for narrower floats.

    `ulp`, `row_rel_l2` and the default `sqnr` also ran against an f32 reference, and the winner on
    each tier. No setting is chosen for a particular op.
    """
    suite = xprof_suite(kernel.problem, seed, tier)
    return all(r.is_numerically_equivalent for r in xprof_reports(kernel, suite, best_settings))


PEERS: dict[str, Callable[[Kernel, int], bool]] = {
    "assert_close": assert_close,
    "allclose": allclose,
    "xprof": xprof,
}
