"""causal-conv1d's entry points, and the same in plain PyTorch."""

import torch
import torch.nn.functional as F
from causal_conv1d import causal_conv1d_fn, causal_conv1d_update
from causal_conv1d.causal_conv1d_varlen import causal_conv1d_varlen_states
from torch import Tensor

PADDING_ID = 3


def _windows(padded: Tensor, weight: Tensor) -> Tensor:
    """Convolves [batch, dim, history + length] with four taps."""
    length = padded.shape[-1] - 3
    taps = [padded[..., i : i + length] * weight[:, i, None] for i in range(4)]
    return taps[0] + taps[1] + taps[2] + taps[3]


def conv(x: Tensor, weight: Tensor) -> Tensor:
    out: Tensor = causal_conv1d_fn(x, weight)
    return out


def plain_conv(x: Tensor, weight: Tensor) -> Tensor:
    return _windows(F.pad(x, (3, 0)), weight)


def conv_silu(x: Tensor, weight: Tensor) -> Tensor:
    out: Tensor = causal_conv1d_fn(x, weight, activation="silu")
    return out


def plain_conv_silu(x: Tensor, weight: Tensor) -> Tensor:
    return F.silu(plain_conv(x, weight))


def conv_channel_last(x: Tensor, weight: Tensor) -> Tensor:
    """x is [batch, length, dim], as Mamba-2 has it."""
    return conv(x.transpose(1, 2), weight).transpose(1, 2)


def plain_conv_channel_last(x: Tensor, weight: Tensor) -> Tensor:
    return plain_conv(x.transpose(1, 2), weight).transpose(1, 2)


def conv_packed(x: Tensor, weight: Tensor, ids: Tensor) -> Tensor:
    """Each row holds several sequences, and then padding, whose seq_idx is -1."""
    seq_idx = torch.where(ids == PADDING_ID, -1, ids)
    out: Tensor = causal_conv1d_fn(x.transpose(1, 2), weight, seq_idx=seq_idx)
    return out.transpose(1, 2)


def plain_conv_packed(x: Tensor, weight: Tensor, ids: Tensor) -> Tensor:
    length = x.shape[1]
    padded, earlier = F.pad(x, (0, 0, 3, 0)), F.pad(ids, (3, 0), value=-1)
    out = torch.zeros_like(x)
    for i in range(4):
        counts = (earlier[:, i : i + length] == ids) & (ids != PADDING_ID)
        out = out + torch.where(counts[..., None], padded[:, i : i + length] * weight[:, i], 0.0)
    return out


def conv_carrying_state(x: Tensor, weight: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
    """One chunk of a prefill, which keeps its state in one buffer."""
    buffer = state.clone().transpose(1, 2)
    out, _ = causal_conv1d_fn(
        x.transpose(1, 2),
        weight,
        initial_states=buffer,
        return_final_states=True,
        final_states_out=buffer,
    )
    return out.transpose(1, 2), buffer.transpose(1, 2)


def plain_conv_carrying_state(x: Tensor, weight: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
    padded = torch.cat([state, x], 1)
    return _windows(padded.transpose(1, 2), weight).transpose(1, 2), padded[:, -3:]


def conv_with_states(x: Tensor, weight: Tensor, state: Tensor) -> Tensor:
    """The result followed by the final state."""
    out, final = causal_conv1d_fn(
        x.transpose(1, 2), weight, initial_states=state.transpose(1, 2), return_final_states=True
    )
    return torch.cat([out.transpose(1, 2), final.transpose(1, 2)], 1)


def plain_conv_with_states(x: Tensor, weight: Tensor, state: Tensor) -> Tensor:
    return torch.cat(plain_conv_carrying_state(x, weight, state), 1)


def update(x: Tensor, weight: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
    state = state.clone()
    return causal_conv1d_update(x, state, weight), state


def plain_update(x: Tensor, weight: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
    padded = torch.cat([state, x], -1)
    return _windows(padded[..., state.shape[-1] - 3 :], weight), padded[..., x.shape[-1] :]


def last_states(x: Tensor) -> Tensor:
    """x is [sequences, length, dim], and is passed as one packed batch."""
    sequences, length, dim = x.shape
    starts = torch.arange(sequences + 1, dtype=torch.int32, device=x.device) * length
    states: Tensor = causal_conv1d_varlen_states(x.view(-1, dim), starts, 4)
    return states.transpose(1, 2)


def plain_last_states(x: Tensor) -> Tensor:
    return x[:, -4:]
