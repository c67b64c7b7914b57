"""Published models, each quantized by its framework's own tools, as it is and with a planted fault.
Their weights are downloaded when they are first needed."""

import numpy as np
import onnx_models
import torch
from huggingface_hub import hf_hub_download

SENTENCES = [
    "A quantizer carries its tags across the ops that only move data.",
    "The weather in the mountains changed twice before noon on Sunday.",
    "She sold her old bicycle and bought a ticket to the coast instead.",
    "Prices rose by three percent last year, which surprised the bank.",
    "Nobody knew why the lights went out, or when they would come back.",
]


def resnet18():
    import safetensors.torch
    import torch_models

    model = torch_models.ResNet()
    weights = hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")
    model.load_state_dict(safetensors.torch.load_file(weights))
    return model.eval()


def resnet18_onnx(path):
    """Returns inputs for it. The last is not for calibration."""
    from torch_models import images

    torch.onnx.export(resnet18(), (images(0),), path, input_names=["x"], dynamo=False)
    return [{"x": images(seed).numpy()} for seed in range(9)]


def minilm_onnx(path):
    from tokenizers import Tokenizer

    name = "Xenova/all-MiniLM-L6-v2"
    onnx_models.edit(hf_hub_download(name, "onnx/model.onnx"), path, lambda graph: None)
    tokenizer = Tokenizer.from_file(hf_hub_download(name, "tokenizer.json"))
    tokenizer.no_padding()
    ids = [np.array([tokenizer.encode(text).ids]) for text in SENTENCES]
    return [
        {"input_ids": x, "attention_mask": np.ones_like(x), "token_type_ids": np.zeros_like(x)}
        for x in ids
    ]


def pt2e_resnet18():
    import torch_models

    return torch_models.pt2e(resnet18()), (torch_models.images(9),), resnet18()


def pt2e_resnet18_with_faults():
    import torch_models

    model, inputs, reference = pt2e_resnet18()
    torch_models.unquantize(model, "layer2.0.conv2")
    torch_models.rescale_input(model, "layer3.1.conv2", 1 / 8)
    return model, inputs, reference


def distilgpt2():
    """Its Conv1D layers become Linear ones, which are all that quantize_ takes."""
    from torchao import quantization
    from transformers import AutoModelForCausalLM, AutoTokenizer
    from transformers.pytorch_utils import Conv1D

    name = "distilbert/distilgpt2"
    model, reference = (AutoModelForCausalLM.from_pretrained(name).eval() for _ in range(2))
    for path, module in list(model.named_modules()):
        if isinstance(module, Conv1D):
            linear = torch.nn.Linear(*module.weight.shape, device="meta")
            linear.weight = torch.nn.Parameter(module.weight.T.contiguous())
            linear.bias = module.bias
            model.set_submodule(path, linear)
    quantization.quantize_(model, quantization.Int8DynamicActivationInt8WeightConfig())
    ids = AutoTokenizer.from_pretrained(name)(" ".join(SENTENCES), return_tensors="pt").input_ids
    return model, {"input_ids": ids, "use_cache": False}, reference


def distilgpt2_with_faults():
    """Tying the weights again, as loading a checkpoint may, makes the head float."""
    model, inputs, reference = distilgpt2()
    model.tie_weights()
    model.transformer.h[3].mlp.c_fc.weight.scale.mul_(2)
    return model, inputs, reference
