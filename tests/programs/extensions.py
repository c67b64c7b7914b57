"""Extensions that are compiled as they are first used: one of DeepSpeed's, and one from
load_inline."""

import pytest
import torch
from torch.utils.cpp_extension import load_inline

import kerncheck

SOURCE = """
#include <ATen/ATen.h>
#include <c10/cuda/CUDAStream.h>
__global__ void twice_kernel(float* y, const float* x, int n) {
  const int i = blockIdx.x * 64 + threadIdx.x;
  if (i < n) y[i] = 2 * x[i];
}
at::Tensor twice(at::Tensor x) {
  TORCH_CHECK(x.is_contiguous(), "x must be contiguous");
  at::Tensor y = at::empty_like(x);
  twice_kernel<<<(x.numel() + 63) / 64, 64, 0, c10::cuda::getCurrentCUDAStream()>>>(
      y.data_ptr<float>(), x.data_ptr<float>(), x.numel());
  return y;
}
"""


def test_load_inline_and_its_refusal():
    built = load_inline(
        "twice",
        "#include <torch/python.h>\nat::Tensor twice(at::Tensor);",
        SOURCE,
        functions=["twice"],
        no_implicit_headers=True,
    )
    report = kerncheck.check(
        lambda x: built.twice(x), lambda x: 2 * x, like=torch.ones(3, 5), device="gpu"
    )
    assert "x must be contiguous" in report.text


@pytest.mark.parametrize("size", [1, 1000, 70001])
def test_deepspeeds_fused_adam_agrees_with_pytorchs(size):
    from deepspeed.ops.adam import FusedAdam

    start, results = torch.randn(size, device="cuda"), []
    for make in FusedAdam, torch.optim.AdamW:
        weight = start.clone().requires_grad_()
        optimizer = make([weight], lr=0.1, weight_decay=0.1)
        for _ in range(3):
            weight.grad = weight.detach().sin()
            optimizer.step()
        results.append(weight)
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-4)
