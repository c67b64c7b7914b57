"""Inductor loads index_put_'s indices from the tensor that the same kernel is overwriting."""

import sys

import torch


def attach(parent: torch.Tensor, nodes: torch.Tensor) -> None:
    parent[parent[nodes]] = 0


# Which elements are missed depends on the order of the blocks. `kerncheck run` shows the race.
n = 4096
nodes = torch.arange(n, device="cuda")
parent = nodes.flip(0)
torch.compile(attach)(parent, nodes)
actual = int(parent.count_nonzero())
print("expected: 0 elements are not 0")
print("actual:  ", actual)
sys.exit(int(actual != 0))
