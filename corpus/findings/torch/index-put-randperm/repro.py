"""For indices sliced from randperm, Inductor reads index_put_'s values while it overwrites them."""

import sys

import torch


def scatter_first_half(x: torch.Tensor) -> None:
    x[torch.randperm(4096, device="cuda")[:2048]] = x[:2048] + 1


# The count depends on the order of the blocks. `kerncheck run` shows the race.
x = torch.zeros(4096, device="cuda")
torch.compile(scatter_first_half)(x)
actual = int((x > 1).sum())
print("expected: 0 elements above 1")
print("actual:  ", actual)
sys.exit(int(actual != 0))
