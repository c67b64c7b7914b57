"""apply_rotary_emb_qkv_ rotates its incoming gradient in place, even if that is expanded."""

import torch
from flash_attn.layers.rotary import apply_rotary_emb_qkv_

qkv = torch.zeros(1, 1, 3, 1, 64, device="cuda", requires_grad=True)
cos, sin = torch.zeros(1, 32, device="cuda"), torch.ones(1, 32, device="cuda")
apply_rotary_emb_qkv_(qkv.clone(), cos, sin).sum().backward()

# The first and last elements of q, k and v.
expected = torch.tensor([[1.0, -1.0], [1.0, -1.0], [1.0, 1.0]])
actual = qkv.grad[0, 0, :, 0, ::63].cpu()
print("expected:", expected.tolist())
print("actual:", actual.tolist())
raise SystemExit(not torch.allclose(actual, expected))
