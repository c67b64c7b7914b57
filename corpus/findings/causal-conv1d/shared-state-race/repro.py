"""One buffer for the initial and final states lets the last block overwrite the first's input."""

import sys

import torch
from causal_conv1d import causal_conv1d_fn

# The value is right if the first block runs first. `kerncheck run` shows the race anyway.
x = torch.zeros(1, 65, 8, device="cuda").transpose(1, 2)
state = torch.ones(1, 3, 8, device="cuda").transpose(1, 2)
weight = torch.ones(8, 4, device="cuda")
out, _ = causal_conv1d_fn(
    x, weight, initial_states=state, return_final_states=True, final_states_out=state
)
expected, actual = 3.0, out[0, 0, 0].item()
print(f"expected: {expected}")
print(f"actual: {actual}")
sys.exit(int(actual != expected))
