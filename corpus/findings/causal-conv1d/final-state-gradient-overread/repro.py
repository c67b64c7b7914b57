"""With fewer tokens than state slots, the backward pass reads past the final state's gradient."""

import sys

import torch
from causal_conv1d import causal_conv1d_fn

# The values are right. compute-sanitizer or `kerncheck run` shows the stray load.
x = torch.ones(1, 2, 8, device="cuda").transpose(1, 2)
state = torch.ones(1, 3, 8, device="cuda").transpose(1, 2).requires_grad_()
weight = torch.zeros(8, 4, device="cuda")
_, final = causal_conv1d_fn(x, weight, initial_states=state, return_final_states=True)
final.backward(torch.ones(1, 8, 3, device="cuda"))
expected, actual = [0.0, 0.0, 1.0], state.grad[0, 0].tolist()
print(f"expected: {expected}")
print(f"actual: {actual}")
sys.exit(int(actual != expected))
