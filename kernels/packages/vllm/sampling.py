"""The kernels that vLLM's GPU model runner applies to logits and to draft tokens."""

from types import SimpleNamespace

import torch
from vllm.model_executor.models import diffusion_gemma_sampler
from vllm.v1.worker.gpu.sample.logit_bias import apply_logit_bias
from vllm.v1.worker.gpu.spec_decode.multi_module_mtp.speculator import update_draft_inputs


def _row(values: torch.Tensor, width: int) -> tuple[torch.Tensor, torch.Tensor]:
    """One request's list as LogitBiasState keeps it: its length, and a padded row."""
    table = values.new_zeros(1, width)
    table[0, : len(values)] = values
    return torch.tensor([len(values)], dtype=torch.int32, device=values.device), table


def logit_bias(
    logits: torch.Tensor, allowed: torch.Tensor, biased: torch.Tensor, bias: torch.Tensor
) -> torch.Tensor:
    """One request with allowed_token_ids and logit_bias."""
    out = logits.clone()[None]
    first = logits.new_zeros(1, dtype=torch.int64)
    none, stops = _row(allowed[:0], 128)
    lists = (*_row(allowed, 1024), *_row(biased, 1024), _row(bias, 1024)[1])
    apply_logit_bias(out, first, first, *lists, none, none, none, stops)
    return out[0]


def plain_logit_bias(
    logits: torch.Tensor, allowed: torch.Tensor, biased: torch.Tensor, bias: torch.Tensor
) -> torch.Tensor:
    tokens = torch.arange(len(logits), device=logits.device)[:, None]
    added = torch.where(tokens == biased, bias, 0).sum(-1)
    return torch.where((tokens == allowed).any(-1), logits + added, -torch.inf)


def _shifted(
    ids: torch.Tensor,
    draft: torch.Tensor,
    embeds: torch.Tensor | None = None,
    draft_embeds: torch.Tensor | None = None,
) -> None:
    starts = torch.tensor([0, len(ids)], dtype=torch.int32, device=ids.device)
    buffers = SimpleNamespace(input_ids=ids, query_start_loc=starts)
    last = torch.tensor([len(ids) - 1], device=ids.device)
    update_draft_inputs(draft, draft_embeds, buffers, embeds, last, torch.zeros_like(last), 1)


def shift_ids(ids: torch.Tensor, draft: torch.Tensor) -> torch.Tensor:
    """One request's step from one MTP module to the next."""
    out = ids.clone()
    _shifted(out, draft)
    return out


def plain_shift_ids(ids: torch.Tensor, draft: torch.Tensor) -> torch.Tensor:
    return torch.cat([ids[1:], draft.to(ids.dtype)])


def shift_embeds(embeds: torch.Tensor, draft: torch.Tensor) -> torch.Tensor:
    """The same for a model that takes embeddings."""
    out = embeds.clone()
    ids = embeds.new_zeros(len(embeds), dtype=torch.int32)
    _shifted(ids, ids.new_zeros(1, dtype=torch.int64), out, draft)
    return out


def plain_shift_embeds(embeds: torch.Tensor, draft: torch.Tensor) -> torch.Tensor:
    return torch.cat([embeds[1:], draft])


def denoise(sampled: torch.Tensor, best: torch.Tensor, step: torch.Tensor) -> torch.Tensor:
    """One step of at most eight on a canvas that is never confident, and accepts every sample."""
    width = sampled.shape[1]

    def zeros(dtype: torch.dtype, *shape: int) -> torch.Tensor:
        return sampled.new_zeros(1, *shape, dtype=dtype)

    canvas = zeros(torch.int64, width)
    diffusion_gemma_sampler.sample_step(
        new_tokens=sampled,
        argmax_tokens=best,
        token_entropy=zeros(torch.float32, width),
        random_tokens=zeros(torch.int64, width),
        decode_slots=zeros(torch.int64),
        decode_idx=zeros(torch.int64),
        valid_canvas_len=zeros(torch.int64) + width,
        canvas=canvas,
        argmax_canvas=zeros(torch.int64, width),
        history=zeros(torch.int64, 2, width),
        pin_mask=zeros(torch.bool, width),
        seed_canvas=zeros(torch.int64, width),
        step=step.clone(),
        is_encoder_phase=zeros(torch.bool),
        confident=zeros(torch.bool),
        history_len=step.clone(),
        max_steps=zeros(torch.int32) + 8,
        read_only=zeros(torch.bool),
        sampled=zeros(torch.int32, width),
        num_sampled=zeros(torch.int32),
        confidence_threshold=0.0,
        entropy_bound=0.1,
    )
    return canvas


def plain_denoise(sampled: torch.Tensor, best: torch.Tensor, step: torch.Tensor) -> torch.Tensor:
    return torch.where(step + 1 >= 8, best, sampled)
