"""token_shift leaves the new cache of an empty sequence uninitialised."""

import torch
from fla.modules.token_shift import token_shift

x = torch.ones(1, 1, 48, device="cuda")
cache = torch.full((2, 48), 7.0, device="cuda")
bounds = torch.tensor([0, 0, 1], device="cuda")
_, new_cache = token_shift(x, bounds, cache, output_cache=True)

expected, actual = torch.tensor([7.0, 1.0]), new_cache[:, 0].cpu()
print("expected:", expected.tolist())
print("actual:", actual.tolist())
raise SystemExit(not torch.allclose(actual, expected))
