"""Llama 4's rotary embedding gives every sequence of a batch the first one's positions."""

import sys

import torch
from liger_kernel.transformers import liger_llama4_text_rotary_pos_emb

# One step of decoding, with two sequences that have reached different positions.
angles = torch.tensor([[[0.0]], [[1.0]]], device="cuda")
freqs = torch.polar(torch.ones_like(angles), angles)
q = torch.ones(2, 1, 1, 2, device="cuda")
expected = torch.view_as_real(torch.view_as_complex(q) * freqs).flatten()
actual = liger_llama4_text_rotary_pos_emb(q.clone(), q.clone(), freqs)[0].flatten()
print(f"expected: {expected.tolist()}")
print(f"actual: {actual.tolist()}")
sys.exit(int(not torch.allclose(actual, expected, atol=1e-4)))
