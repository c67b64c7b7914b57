"""Inductor stores to a changed input while other warps of the block may still have to load it."""

import sys

import torch


def scale(x: torch.Tensor, running: torch.Tensor) -> torch.Tensor:
    running.lerp_(x.abs().amax(1), 0.5)
    return x / running[:, None]


# A GPU gives wrong values only when a warp falls behind. `kerncheck run` always shows the race.
x, running = torch.full((4, 8192), 3.0, device="cuda"), torch.ones(4, device="cuda")
actual = torch.compile(scale)(x, running).unique().tolist()
print("expected: [1.5]")
print("actual:  ", actual)
sys.exit(int(actual != [1.5]))
