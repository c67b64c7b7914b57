"""The layers in unsloth.kernels, and plain forms of them."""

import importlib
import importlib.util
import sys
from importlib.machinery import ModuleSpec
from types import SimpleNamespace
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor


def kernels(name: str) -> Any:
    """A module of unsloth.kernels. Importing `unsloth` itself would load and patch Transformers,
    PEFT and TRL, which no kernel calls. So the packages' __init__.py files are skipped, and the
    modules that only serve that patching, or tables of timings, have stand-ins."""
    if "unsloth" not in sys.modules:
        for package in "unsloth", "unsloth.kernels", "unsloth_zoo", "unsloth_zoo.temporary_patches":
            spec = importlib.util.find_spec(package)
            assert spec
            sys.modules[package] = importlib.util.module_from_spec(spec)
        vars(sys.modules["unsloth"]).update(DEVICE_TYPE="cuda")
        stand_in = importlib.util.module_from_spec(ModuleSpec("stand_in", None))
        vars(stand_in).update(patch_layernorm=None, LlamaRMSNorm=torch.nn.Module, DataFrame=None)
        sys.modules["pandas"] = sys.modules["unsloth_zoo.patching_utils"] = stand_in
        sys.modules["transformers.models.llama.modeling_llama"] = stand_in
    return importlib.import_module(f"unsloth.kernels.{name}")


def layer_norm(x: Tensor, w: Tensor, b: Tensor) -> Tensor:
    layer = torch.nn.LayerNorm(w.shape, device="meta")
    layer.weight, layer.bias = torch.nn.Parameter(w), torch.nn.Parameter(b)
    y: Tensor = kernels("layernorm").fast_layernorm(layer, x)
    return y.detach()


def plain_layer_norm(x: Tensor, w: Tensor, b: Tensor) -> Tensor:
    return F.layer_norm(x, w.shape, w, b)


def rms_norm(x: Tensor, w: Tensor) -> Tensor:
    y: Tensor = kernels("rms_layernorm").fast_rms_layernorm(SimpleNamespace(weight=w, eps=1e-6), x)
    return y


def plain_rms_norm(x: Tensor, w: Tensor) -> Tensor:
    return F.rms_norm(x, w.shape, w, 1e-6)


def fp8_linear(x: Tensor, w: Tensor, scales: Tensor, bias: Tensor) -> Tensor:
    """`scales` has one scale for each block of 128 x 128 weights."""
    y: Tensor = kernels("fp8").fp8_linear(x, w, scales, bias)
    return y


def plain_fp8_linear(x: Tensor, w: Tensor, scales: Tensor, bias: Tensor) -> Tensor:
    rows, cols = torch.arange(w.shape[0]) // 128, torch.arange(w.shape[1]) // 128
    return F.linear(x, (w.float() * scales[rows][:, cols]).to(x.dtype), bias)


def grouped_gemm(x: Tensor, w: Tensor, chosen: Tensor) -> Tensor:
    """The first product of a mixture of experts, with its rows put back in the tokens' order."""
    order = chosen.flatten().argsort(stable=True)
    sizes = torch.bincount(chosen.flatten(), minlength=len(w)).int()
    moe = kernels("moe.grouped_gemm.interface")
    y: Tensor = moe.grouped_gemm(
        x,
        w,
        sizes,
        chosen.shape[1],
        order,
        permute_x=True,
        kernel_config_fwd=moe.KernelConfigForward(),
        kernel_config_bwd_dX=moe.KernelConfigBackward_dX(),
        kernel_config_bwd_dW=moe.KernelConfigBackward_dW(),
    )
    return y[order.argsort()].unflatten(0, chosen.shape)


def plain_grouped_gemm(x: Tensor, w: Tensor, chosen: Tensor) -> Tensor:
    return torch.einsum("tknh,th->tkn", w[chosen], x)
