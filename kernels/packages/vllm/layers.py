"""vLLM's batch-invariant ops, and the decoding step of its gated delta layers."""

import torch
from vllm.model_executor.determinism import batch_invariant
from vllm.third_party.flash_linear_attention.ops import fused_sigmoid_gating


def bmm(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    """What torch.bmm is under VLLM_BATCH_INVARIANT=1."""
    out: torch.Tensor = batch_invariant.bmm_batch_invariant(a, b)
    return out


def plain_bmm(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    return a @ b


def delta_rule_step(
    q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, b: torch.Tensor
) -> torch.Tensor:
    """One decoded token for each request, from empty states, as Qwen's gated delta layers ask."""
    requests, heads, size = v.shape
    gates = q.new_zeros(heads, dtype=torch.float32)
    starts = torch.arange(requests + 1, dtype=torch.int32, device=q.device)
    out: torch.Tensor = fused_sigmoid_gating.fused_sigmoid_gating_delta_rule_update(
        A_log=gates,
        a=torch.zeros_like(b),
        b=b,
        dt_bias=gates,
        q=q[None],
        k=k[None],
        v=v[None],
        initial_state=gates.new_zeros(requests + 1, heads, size, size),
        cu_seqlens=starts,
        ssm_state_indices=starts[1:].clone(),
    )[0]
    return out[0]


def plain_delta_rule_step(
    q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, b: torch.Tensor
) -> torch.Tensor:
    score = (q.float() * k.float()).sum(-1) * 128**-0.5
    weight = score.repeat_interleave(v.shape[1] // q.shape[1], 1) * b.float().sigmoid()
    return (weight[..., None] * v.float()).to(v.dtype)
