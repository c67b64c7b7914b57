"""Llama 4's RoPE steps from one sequence to the next by the stride of a time axis of size 1."""

import sys

import torch
from liger_kernel.transformers.llama4_rope import liger_llama4_text_rotary_pos_emb

# One token of each of two sequences, with heads first in memory. PyTorch calls that contiguous.
q = torch.ones(2, 4, 1, 128, device="cuda").transpose(1, 2)
k = torch.ones(2, 1, 2, 128, device="cuda")
half_turn = torch.full((1, 1, 64), -1, dtype=torch.complex64, device="cuda")
actual = liger_llama4_text_rotary_pos_emb(q, k, half_turn)[0][1, 0, 3, 0].item()
print("expected: -1.0")
print("actual:", actual)
sys.exit(actual != -1)
