"""In a compiled in-place foreach op, a later operand is computed from an already updated tensor."""

import sys

import torch


def step(position: torch.Tensor, velocity: torch.Tensor) -> None:
    torch._foreach_add_([position, velocity], [0.5 * velocity, -0.5 * position])


position, velocity = torch.zeros(8, device="cuda"), torch.ones(8, device="cuda")
torch.compile(step)(position, velocity)
actual = velocity[0].item()
print("expected: 1.0")
print("actual:  ", actual)
sys.exit(int(actual != 1))
