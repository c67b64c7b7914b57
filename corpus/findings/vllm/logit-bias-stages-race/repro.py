"""A logit that is both allowed and biased is restored by one warp while another adds its bias."""

import torch
from vllm.v1.worker.gpu.sample.logit_bias import apply_logit_bias


def row(values, width=1024, dtype=torch.int32):
    padded = torch.tensor([values + [0] * (width - len(values))], dtype=dtype, device="cuda")
    return torch.tensor([len(values)], dtype=torch.int32, device="cuda"), padded


logits = torch.ones(1, 1024, device="cuda")
first = torch.zeros(1, dtype=torch.int64, device="cuda")
allowed, biased, bias = row(list(range(100))), row([99]), row([5.0], dtype=torch.float32)[1]
none, stops = row([], 128)
apply_logit_bias(logits, first, first, *allowed, *biased, bias, none, none, none, stops)
# The value depends on which warp is first. `kerncheck run` shows the race either way.
print("expected:", 6.0)
print("actual:", logits[0, 99].item())
raise SystemExit(logits[0, 99].item() != 6)
