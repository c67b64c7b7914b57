"""vLLM's Triton attention for encoders, and its merge of two partial results."""

import torch
from vllm.v1.attention.ops.triton_merge_attn_states import merge_attn_states
from vllm.v1.attention.ops.triton_prefill_attention import context_attention_fwd


def encode(qkv: torch.Tensor) -> torch.Tensor:
    """One sequence's attention over views of a fused projection, within 8 tokens on each side."""
    q, k, v = qkv.unbind(1)
    out = q.new_empty(q.shape)
    bounds = torch.tensor([[0], [len(q)]], dtype=torch.int32, device=q.device)
    window = {"sliding_window_q": 8, "sliding_window_k": 8}
    context_attention_fwd(q, k, v, out, bounds[0], bounds[1], len(q), is_causal=False, **window)
    return out


def plain_encode(qkv: torch.Tensor) -> torch.Tensor:
    q, k, v = qkv.permute(1, 2, 0, 3)
    places = torch.arange(len(qkv), device=qkv.device)
    near = (places[:, None] - places).abs() <= 8
    return torch.nn.functional.scaled_dot_product_attention(q, k, v, near).transpose(0, 1)


def merge(parts: torch.Tensor, sums: torch.Tensor) -> torch.Tensor:
    out = parts.new_empty(parts.shape[1:])
    merge_attn_states(out, parts[0], sums[0], parts[1], sums[1])
    return out


def plain_merge(parts: torch.Tensor, sums: torch.Tensor) -> torch.Tensor:
    return (parts * sums.softmax(0).transpose(1, 2)[..., None]).sum(0).to(parts.dtype)
