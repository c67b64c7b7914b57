"""Blocks of published models, with their trained weights, which are downloaded by name."""

import copy

import pytest
import torch
from torch import nn

import kerncheck

pytestmark = pytest.mark.nightly


class FirstResult(nn.Module):
    def __init__(self, block):
        super().__init__()
        self.block = block

    def forward(self, x):
        result = self.block(x)
        return result[0] if isinstance(result, tuple) else result


def assert_passes_and_catches(reference, faults, **options):
    report = kerncheck.check(
        copy.deepcopy(reference), reference=reference, arrays="torch", **options
    )
    print(report)
    assert report.details["oracle"] == "traced"
    for break_it in faults:
        candidate = copy.deepcopy(reference)
        break_it(candidate.block)
        with pytest.raises(kerncheck.CheckFailed, match="wrong-value") as caught:
            kerncheck.check(candidate, reference=reference, arrays="torch", **options)
        print(caught.value)


@pytest.mark.parametrize(
    "dtype, contract", [(torch.float32, "standard"), (torch.bfloat16, "storage")]
)
def test_a_block_of_distilgpt2(dtype, contract):
    from transformers import AutoModel

    def scales_by_model_width(block):
        block.attn.scaling = 768**-0.5

    def skips_a_norm(block):
        block.ln_2 = nn.Identity()

    block = AutoModel.from_pretrained("distilbert/distilgpt2").h[2]
    faults = scales_by_model_width, skips_a_norm
    reference = FirstResult(block).to(dtype).eval()
    assert_passes_and_catches(
        reference, faults, shapes=[(1, 8, 768)], dtype=dtype, contract=contract
    )


def test_a_block_of_resnet_18():
    from huggingface_hub import hf_hub_download
    from safetensors.torch import load_file

    class BasicBlock(nn.Module):
        def __init__(self):
            super().__init__()
            self.conv1, self.conv2 = (nn.Conv2d(64, 64, 3, padding=1, bias=False) for _ in range(2))
            self.bn1, self.bn2 = nn.BatchNorm2d(64), nn.BatchNorm2d(64)

        def forward(self, x):
            return (x + self.bn2(self.conv2(self.bn1(self.conv1(x)).relu()))).relu()

    def skips_a_norm(block):
        block.bn1 = nn.Identity()

    weights = load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors"))
    block = BasicBlock()
    block.load_state_dict({name: weights[f"layer1.0.{name}"] for name in block.state_dict()})
    assert_passes_and_catches(FirstResult(block).eval(), [skips_a_norm], shapes=[(1, 64, 14, 14)])
