"""fused_recurrent_delta_rule gives no gradient to an initial state that is not contiguous."""

import torch
from fla.ops.delta_rule import fused_recurrent_delta_rule


def gradient(copies: bool) -> float | None:
    learned = torch.zeros(1, 2, 16, 16, device="cuda", requires_grad=True)
    start = learned.repeat(2, 1, 1, 1) if copies else learned.expand(2, -1, -1, -1)
    q = torch.ones(2, 1, 2, 16, device="cuda", requires_grad=True)
    beta = torch.zeros(2, 1, 2, device="cuda")
    out, _ = fused_recurrent_delta_rule(q, q, q, beta, scale=1.0, initial_state=start)
    out.sum().backward()
    return None if learned.grad is None else learned.grad[0, 0, 0, 0].item()


expected, actual = gradient(copies=True), gradient(copies=False)
print("expected:", expected)
print("actual:", actual)
raise SystemExit(actual != expected)
