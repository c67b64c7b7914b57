"""With two warps, one may load the step counter after the other has stored the next step."""

import torch
from vllm.model_executor.models.diffusion_gemma_sampler import sample_step


def full(*shape, value=0, dtype=torch.int64):
    return torch.full((1, *shape), value, dtype=dtype, device="cuda")


state = {name: full(512) for name in ("canvas", "argmax_canvas", "seed_canvas", "random_tokens")}
state |= {name: full(dtype=torch.bool) for name in ("is_encoder_phase", "confident", "read_only")}
state |= {name: full(dtype=torch.int32) for name in ("history_len", "num_sampled")}
state |= {"new_tokens": full(512, value=1), "argmax_tokens": full(512, value=2)}
state |= {"step": full(value=6, dtype=torch.int32), "max_steps": full(value=8, dtype=torch.int32)}
state |= {"decode_slots": full(), "decode_idx": full(), "valid_canvas_len": full(value=512)}
state |= {"token_entropy": full(512, dtype=torch.float32), "history": full(2, 512)}
state |= {"pin_mask": full(512, dtype=torch.bool), "sampled": full(512, dtype=torch.int32)}
sample_step(**state, confidence_threshold=0.0, entropy_bound=0.1)
# The values depend on which warp is first. `kerncheck run` shows the race either way.
tokens = set(state["canvas"][0].tolist())
print("expected:", {1})
print("actual:", tokens)
raise SystemExit(tokens != {1})
