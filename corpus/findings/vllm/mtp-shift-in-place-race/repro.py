"""Token ids are shifted in place by four warps, with no barrier between the load and the store."""

from types import SimpleNamespace

import torch
from vllm.v1.worker.gpu.spec_decode.multi_module_mtp.speculator import update_draft_inputs

ids = torch.arange(512, dtype=torch.int32, device="cuda")
starts = torch.tensor([0, 512], dtype=torch.int32, device="cuda")
draft, last, slot = (torch.tensor([value], device="cuda") for value in (512, 511, 0))
buffers = SimpleNamespace(input_ids=ids, query_start_loc=starts)
update_draft_inputs(draft, None, buffers, None, last, slot, 1)
# The values depend on which warp is first. `kerncheck run` shows the race either way.
wrong = int((ids.cpu() != torch.arange(1, 513)).sum())
print("expected: 0 wrong ids")
print(f"actual: {wrong} wrong ids")
raise SystemExit(wrong != 0)
