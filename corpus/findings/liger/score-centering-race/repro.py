"""Score centering overwrites a row of logits while other warps may still be gathering from it."""

import sys

import torch
import torch.nn.functional as F
from liger_kernel.transformers.functional import liger_fused_linear_score_centering

# The values are right unless a warp falls behind. `kerncheck run` shows the race in any order.
torch.manual_seed(0)
x = torch.randn(1, 1, 4, device="cuda", requires_grad=True)
w = torch.randn(1024, 4, device="cuda") / 4
token = torch.tensor([[700]], device="cuda")
ones = torch.ones(1, 1, device="cuda")
logp = (x @ w.T).log_softmax(-1)
top_logp, top = logp.detach().topk(8)
# The sampler is the model itself, so the gradient is that of cross-entropy.
(expected,) = torch.autograd.grad(F.nll_loss(logp[0], token[0]), x)
loss, _ = liger_fused_linear_score_centering(x, w, token, ones, ones, -ones, top, top_logp)
(actual,) = torch.autograd.grad(loss, x)
print(f"expected: {expected.tolist()}")
print(f"actual: {actual.tolist()}")
sys.exit(int(not torch.allclose(actual, expected, atol=1e-4)))
