"""Runs PyTorch's own sample inputs for each of its ops on the virtual GPU, and compares with the
CPU.

Usage: kerncheck run -- python -m bench.virtual_gpu.operators [EVERY]"""

import itertools
import sys
import warnings
from typing import Any

import torch
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._pytree import tree_leaves, tree_map

SAMPLES = 4


def to_cpu(value: Any) -> Any:
    if isinstance(value, torch.Tensor):
        return value.detach().cpu()
    return (
        "cpu" if isinstance(value, (str, torch.device)) and str(value).startswith("cuda") else value
    )


def check(op: Any) -> None:
    has_gradient = op.supports_autograd and torch.float32 in op.backward_dtypesIfCUDA
    for sample in itertools.islice(
        op.sample_inputs("cuda", torch.float32, requires_grad=has_gradient), SAMPLES
    ):
        args, options = tree_map(to_cpu, ((sample.input, *sample.args), sample.kwargs))
        got = op(sample.input, *sample.args, **sample.kwargs)
        is_repeatable = (
            not op.has_nondeterministic_output and "wrapper_set_seed" not in op.op.__code__.co_names
            if hasattr(op.op, "__code__")
            else not op.has_nondeterministic_output
        )
        if is_repeatable:
            torch.testing.assert_close(
                got, op(*args, **options), check_device=False, equal_nan=True, atol=1e-4, rtol=1e-4
            )
        sums = [
            one.real.sum()
            for one in tree_leaves(got)
            if isinstance(one, torch.Tensor) and one.requires_grad
        ]
        if sums:
            torch.stack(sums).sum().backward()


def main() -> None:
    warnings.simplefilter("ignore")
    ops = [op for op in op_db if torch.float32 in op.dtypesIfCUDA][
        :: int(sys.argv[1]) if sys.argv[1:] else 1
    ]
    failed = 0
    for op in ops:
        try:
            check(op)
        except Exception as error:
            failed += 1
            print(f"{op.name}.{op.variant_test_name}: {error!r:.150}")
    print(f"{len(ops) - failed} of {len(ops)} ops gave the CPU's results")


if __name__ == "__main__":
    main()
