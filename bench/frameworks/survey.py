"""Finds the strictest contract that each kernel keeps: python -m bench.frameworks.survey [OP...]"""

import argparse
import sys
from typing import Any

import kerncheck

from .expected import DTYPES, expected
from .ops import DIMS, OPS


def strictest(framework: str, name: str, dtype: str, **options: Any) -> tuple[str, str]:
    """The contract, or "none", and the finding under the one before it."""
    op = OPS[name]
    sizes = {size for shape in op.shapes.values() for size in shape}
    found = ""
    for contract in ("standard", "fast", "storage"):
        try:
            kerncheck.check(
                getattr(op, framework),
                spec=op.spec,
                shapes=op.shapes,
                dims={dim: values for dim, values in DIMS.items() if dim in sizes},
                dtype=dict.fromkeys(op.shapes, dtype) | op.dtypes,
                tensors=op.tensors,
                arrays=framework,
                contract=contract,
                **options,
            )
        except kerncheck.CheckFailed as failure:
            found = str(failure)
        else:
            return contract, found
    return "none", found


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ops", nargs="*", default=list(OPS))
    parser.add_argument("--frameworks", nargs="+", default=["torch", "jax"])
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--scale", type=float, default=1, help="the share of the ops to survey")
    options = parser.parse_args()
    # With fewer cases a kernel might seem to keep a stricter contract, so ops are dropped whole.
    ops = options.ops[:: max(round(1 / options.scale), 1)]
    if len(ops) < len(options.ops):
        print(f"left out: the survey of {len(options.ops) - len(ops)} of {len(options.ops)} ops")
    surprises = 0
    for framework in options.frameworks:
        for name in filter(lambda name: getattr(OPS[name], framework), ops):
            results = [
                strictest(framework, name, dtype, device=options.device, seed=options.seed)
                for dtype in DTYPES
            ]
            print(
                f"{framework:<6}{name:<16}" + "".join(f"{kept:<10}" for kept, _ in results),
                flush=True,
            )
            for dtype, (kept, found) in zip(DTYPES, results, strict=True):
                if kept != (stated := expected(framework, name, dtype)):
                    surprises += 1
                    print(f"  {dtype} was expected to keep {stated}\n{found}", flush=True)
    return 1 if surprises else 0


if __name__ == "__main__":
    sys.exit(main())
