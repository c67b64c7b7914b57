"""`kerncheck tags` on whole models: each passes as its quantizer left it, within a minute and
4 GiB, and a planted fault is found at its op. The framework's public interface confirms each."""

import contextlib
import json
import os
import re
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from conftest import release

MODELS = Path(__file__).parent / "models"
sys.path.insert(0, str(MODELS))

pytestmark = [pytest.mark.nightly, pytest.mark.filterwarnings("ignore")]


def descendants(process):
    with contextlib.suppress(OSError):
        for child in Path(f"/proc/{process}/task/{process}/children").read_text().split():
            yield from (child, *descendants(child))


def tags(cli, status, *arguments):
    """The findings, by their signatures. The memory is the sum of each process's own peak, and the
    time is that on a processor, which does not depend on what else the machine does."""
    peaks = {}
    with ThreadPoolExecutor(1) as pool:
        watching = pool.submit(watch, peaks, done := threading.Event())
        try:
            target = cli(status, "tags", *map(str, arguments))
        finally:
            done.set()
        watching.result()
    seconds, peak = np.sum(list(peaks.values()), 0).tolist()
    print(json.dumps([Path(arguments[0]).name, target["cases"], round(seconds, 1), round(peak, 2)]))
    assert seconds < 60 and 0 < peak < 4
    return {finding["signature"]: finding for finding in target["findings"]}


def watch(peaks, done):
    while not done.wait(0.05):
        for process in descendants(os.getpid()):
            with contextlib.suppress(OSError, TypeError):
                status = Path(f"/proc/{process}/status").read_text()
                ticks = Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()[11:13]
                peaks[process] = (
                    sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK"),
                    int(re.search(r"VmHWM:\s*(\d+)", status)[1]) / 2**20,
                )


def differ(got, wanted):
    """As a share of the spread of `wanted`, since logits have a large common offset."""
    got, wanted = np.asarray(got), np.asarray(wanted)
    return np.sqrt(np.mean((got - wanted) ** 2)) / np.std(wanted)


@pytest.mark.parametrize(
    "name, tensor, maker, product",
    [
        ("resnet18", "/layer3/layer3.0/conv2/Conv_output_0", "Conv", "/layer2/layer2.0/conv2/Conv"),
        (
            "minilm",
            "/encoder/layer.3/attention/self/value/MatMul_output_0",
            "MatMul",
            "/encoder/layer.1/intermediate/dense/MatMul",
        ),
    ],
)
def test_onnx_runtimes_quantizers(cli, name, tensor, maker, product):
    import onnx
    import onnx_models as onnxs
    import real_models
    from onnxruntime.quantization import QuantFormat, QuantType

    plain, planted = cli.folder / "plain.onnx", cli.folder / "planted.onnx"
    *feeds, feed = getattr(real_models, name + "_onnx")(plain)
    np.savez(cli.folder / "x.npz", **feed)
    given = ("--inputs", "x.npz", "--reference", plain)
    options = {"per_channel": True} if name == "resnet18" else {"op_types_to_quantize": ["MatMul"]}
    unsigned = {"activation_type": QuantType.QUInt8, "quant_format": QuantFormat.QOperator}
    qdq = onnxs.static(plain, cli.folder / "qdq.onnx", feeds, **options)
    operators = onnxs.static(plain, cli.folder / "operators.onnx", feeds, **unsigned)
    dynamic = onnxs.dynamic(plain, cli.folder / "dynamic.onnx", weight_type=QuantType.QUInt8)
    for model in (qdq, operators, dynamic):
        assert not tags(cli, 0, model) and not tags(cli, 0, model, *given)

    onnxs.edit(qdq, planted, onnxs.rescale(tensor + "_scale", 1 / 8))
    assert differ(onnxs.run(planted, feed), onnxs.run(qdq, feed)) > 0.05
    for more in ((), given):
        assert list(tags(cli, 1, planted, *more)) == [f"tag-untrue:{maker}:{tensor}"]

    weight = onnxs.named(onnx.load(plain).graph.node, product).input[1]
    onnxs.edit(dynamic, planted, onnxs.rescale(weight + "_scale", 2))
    assert differ(onnxs.run(planted, feed), onnxs.run(dynamic, feed)) > 0.05
    assert list(tags(cli, 1, planted, *given)) == [f"tag-untrue:{maker}Integer:{weight}_quantized"]

    if name == "minilm":
        onnxs.edit(plain, planted, onnxs.store_transposed(weight))
        onnxs.dynamic(planted, planted)
        lost, signature = "stored", "tag-lost:Transpose:stored"
    else:
        onnxs.edit(qdq, planted, onnxs.unquantize(product))
        lost, signature = "float_weight", "tag-lost:Conv:float_weight"
    assert (
        onnxs.named(onnx.load(planted).graph.initializer, lost).data_type == onnx.TensorProto.FLOAT
    )
    assert list(tags(cli, 1, planted)) == [signature]


def test_pt2e_resnet18(cli):
    import real_models

    assert not tags(cli, 0, MODELS / "real_models.py:pt2e_resnet18")
    lost, untrue = tags(cli, 1, MODELS / "real_models.py:pt2e_resnet18_with_faults").values()
    assert lost["path"] == "float_weight -> conv2d (layer2.0.conv2)"
    assert untrue["signature"].startswith("tag-untrue:relu:layer3.1")
    sound, inputs, _ = real_models.pt2e_resnet18()
    faulty = real_models.pt2e_resnet18_with_faults()[0]
    assert faulty.float_weight.is_floating_point()
    assert differ(faulty(*inputs).detach(), sound(*inputs).detach()) > 0.05


def test_torchao_distilgpt2(cli):
    import real_models
    import torch

    assert not tags(cli, 0, MODELS / "real_models.py:distilgpt2")
    assert list(tags(cli, 1, MODELS / "real_models.py:distilgpt2_with_faults")) == [
        "tag-untrue:linear:transformer.h.3.mlp.c_fc.weight",
        "tag-lost:linear:transformer.wte.weight",
    ]
    model, _, reference = real_models.distilgpt2_with_faults()
    assert type(model.lm_head.weight) is torch.nn.Parameter
    got, wanted = (it.transformer.h[3].mlp.c_fc.weight for it in (model, reference))
    assert differ(got.dequantize().T, wanted.detach()) > 0.9


@pytest.mark.parametrize("provider", ["odml", "converted", "ptq", "qt"])
def test_a_transformer_under_each_of_qwixs_providers(cli, provider):
    cli.write(
        "m.py",
        f"""
        import sys
        sys.path.insert(0, {str(MODELS)!r})
        import flax_models
        def build():
            return flax_models.transformer({provider!r})
        """,
    )
    assert not tags(cli, 0, "m.py:build")


def test_wrong_ranges_in_a_transformer(cli):
    import flax_models

    for build, signature in (
        ("with_untrue_range", "tag-untrue:concatenate:mlp1/concatenate"),
        ("with_small_statistics", "tag-untrue:mul:mlp1/mul"),
    ):
        assert list(tags(cli, 1, MODELS / f"flax_models.py:{build}")) == [signature]
        model, inputs = getattr(flax_models, build)()
        plain = flax_models.Transformer(model.fault).apply(model.variables, *inputs)
        assert differ(model.apply(model.variables, *inputs), plain) > 0.15


@pytest.mark.parametrize("op", ["split", "gather"])
def test_the_holes_of_qwix_0_1_5_inside_a_transformer(cli, op):
    python = release("qwix-0.1.5")
    [found] = tags(cli, 1, MODELS / f"flax_models.py:with_{op}", "--python", python).values()
    assert found["signature"] == f"tag-lost:{op}:mlp1/up"
    source = (MODELS / "flax_models.py").read_text().splitlines()
    assert f"# The {op}." in source[found["source"]["line"] - 1]
    ask = f"import flax_models as m; assert m.stays_float({op!r}) and not m.stays_float('')"
    subprocess.run([python, "-c", ask], cwd=MODELS, check=True)


def test_qwix_0_1_5_passes_without_the_holes(cli):
    assert not tags(cli, 0, MODELS / "flax_models.py:sound", "--python", release("qwix-0.1.5"))
