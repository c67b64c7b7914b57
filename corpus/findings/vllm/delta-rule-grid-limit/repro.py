"""Requests times heads lie on grid.z, which ends at 65,535. The default size needs 5 GiB."""

import sys

import torch
from vllm.third_party.flash_linear_attention.ops import fused_sigmoid_gating

requests = int(sys.argv[1]) if len(sys.argv) > 1 else 1024
torch.set_default_device("cuda")
q, v = (torch.ones(1, requests, heads, 128, dtype=torch.bfloat16) for heads in (16, 64))
gates, starts = torch.zeros(requests, 64), torch.arange(requests + 1, dtype=torch.int32)
states = {"initial_state": torch.zeros(requests + 1, 64, 128, 128), "ssm_state_indices": starts[1:]}
print("expected:", 64.0)
try:
    out, _ = fused_sigmoid_gating.fused_sigmoid_gating_delta_rule_update(
        gates[0], gates, gates, gates[0], q, q, v, scale=1.0, cu_seqlens=starts, **states
    )
    actual = out[0, -1, -1, -1].item()
except RuntimeError as error:
    actual = error
print("actual:", actual)
raise SystemExit(actual != 64)
