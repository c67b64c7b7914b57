"""mamba-ssm's chunked scan, and the recurrence that it stands for."""

import torch
from mamba_ssm.ops.triton.ssd_combined import mamba_chunk_scan_combined
from torch import Tensor


def packed_states(
    x: Tensor, dt: Tensor, a: Tensor, b: Tensor, c: Tensor, start: Tensor, first: int
) -> Tensor:
    """The last states of two packed sequences. The first has `first` tokens, and goes on from the
    state `start`."""
    length = x.shape[1]
    bounds = torch.tensor([0, first, length], dtype=torch.int32, device=x.device)
    sequence = (torch.arange(length, device=x.device) >= first).int()[None]
    _, states = mamba_chunk_scan_combined(
        x,
        dt,
        a,
        b,
        c,
        16,
        initial_states=start,
        seq_idx=sequence,
        cu_seqlens=bounds,
        return_varlen_states=True,
    )
    return states


def plain_packed_states(
    x: Tensor, dt: Tensor, a: Tensor, b: Tensor, c: Tensor, start: Tensor, first: int
) -> Tensor:
    def scan(state: Tensor, tokens: range) -> Tensor:
        for t in tokens:
            step = dt[:, t, :, None, None]
            added = step * x[:, t, :, :, None] * b[:, t, :, None]
            state = state * torch.exp(step * a[:, None, None]) + added
        return state

    return torch.cat([scan(start, range(first)), scan(start * 0, range(first, x.shape[1]))])
