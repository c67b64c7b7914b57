"""`kerncheck tags` and `check_tags` on small models. real_models_test.py has the published ones."""

import copy
import json
import sys
from pathlib import Path

import jsonschema
import numpy as np
import onnx
import pytest
from conftest import ROOT, release
from onnx import TensorProto, helper, numpy_helper
from onnxruntime.quantization import QuantFormat, QuantType

import kerncheck
from kerncheck.models import probing

sys.path.insert(0, str(Path(__file__).parent / "models"))
import onnx_models as onnxs  # noqa: E402

pytestmark = pytest.mark.filterwarnings("ignore")


def faults(model, inputs=None, **options):
    with pytest.raises(kerncheck.CheckFailed) as caught:
        kerncheck.check_tags(model, inputs, **options)
    details = caught.value.report.details
    assert details["verdict"] == "fail", caught.value.report
    return {finding["signature"]: finding for finding in details["findings"]}


def doubts(model, inputs=None):
    with pytest.raises(kerncheck.Inconclusive) as caught:
        kerncheck.check_tags(model, inputs)
    return " ".join(caught.value.report.details["reasons"])


def layers(report):
    return report.details["model"]["views"][0]["layers"]


def formats(layer):
    return [f"{x['format']} {x['granularity']}".strip() for x in layer["operands"]]


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return onnxs.small(tmp_path_factory.mktemp("onnx") / "plain.onnx")


@pytest.fixture(scope="module")
def qdq(plain):
    return onnxs.static(plain, plain.with_name("qdq.onnx"), per_channel=True)


@pytest.mark.parametrize(
    "op, copied",
    [
        (lambda a, b: a.T, [0]),
        (lambda a, b: np.concatenate([b, a]), [0, 1]),
        (lambda a, b: np.pad(b, 1, constant_values=2), [1]),
        (lambda a, b: a[0, :1].astype(np.float16), [0]),
        (lambda a, b: np.maximum(a[0, :1], 0), []),
        (lambda a, b: np.maximum(a, b), []),
        (lambda a, b: np.sort(a), []),
        (lambda a, b: np.round(a), []),
        (lambda a, b: -a, []),
        (lambda a, b: 4 * a, []),
        (lambda a, b: np.zeros_like(a), []),
    ],
)
def test_probing_tells_copies_from_arithmetic(op, copied):
    assert probing.copied_operands(lambda arrays: op(*arrays), [(3, 3), (3, 3)]) == copied


@pytest.mark.parametrize(
    "quantize, options, first",
    [
        (onnxs.static, {"per_channel": True}, ["int8 per tensor", "int8 per channel"]),
        (
            onnxs.static,
            {"quant_format": QuantFormat.QOperator, "activation_type": QuantType.QUInt8},
            ["uint8 per tensor", "int8 per tensor"],
        ),
        (
            onnxs.static,
            {"quant_format": QuantFormat.QOperator, "per_channel": True},
            ["int8 per tensor", "int8 per channel"],
        ),
        (onnxs.static, {"weight_type": QuantType.QInt4}, ["int8 per tensor", "int4 per tensor"]),
        (
            onnxs.dynamic,
            {"weight_type": QuantType.QUInt8},
            ["uint8 per tensor, dynamic", "uint8 per tensor"],
        ),
    ],
)
def test_each_form_passes_with_the_error_that_its_steps_predict(
    plain, tmp_path, quantize, options, first
):
    model = quantize(plain, tmp_path / "q.onnx", **options)
    report = kerncheck.check_tags(model, onnxs.noise(0), reference=plain)
    assert formats(layers(report)[0]) == first
    assert [layer["after"] for layer in layers(report)] == [[], [0], [1], [2]]
    assert all(0.5 < layer["error"] / layer["predicted"] < 2 for layer in layers(report))
    assert [view["title"] for view in report.details["model"]["views"]][1] == "as optimised"


@pytest.mark.parametrize("name", ["conv1", "conv2", "dense1", "dense2"])
def test_a_node_that_was_excluded_is_float_and_no_finding(plain, tmp_path, name):
    model = onnxs.static(plain, tmp_path / "q.onnx", nodes_to_exclude=[name])
    [layer] = [it for it in layers(kerncheck.check_tags(model)) if it["name"] == name]
    assert formats(layer)[1] == "float"


def test_a_weight_behind_a_transpose_is_lost_only_where_it_stays_float(tmp_path):
    moved = onnxs.small(tmp_path / "moved.onnx", transposed=True)
    found = faults(onnxs.dynamic(moved, tmp_path / "d.onnx", weight_type=QuantType.QUInt8))
    assert list(found) == ["tag-lost:Transpose:w2"]
    assert found["tag-lost:Transpose:w2"]["path"] == "w2 -> Transpose (w2t) -> MatMul (y)"
    report = kerncheck.check_tags(onnxs.static(moved, tmp_path / "s.onnx"))
    assert formats(layers(report)[-1]) == ["int8 per tensor"] * 2


def stale_axis(graph):
    """Stores the codes transposed, and moves them back without their axis."""
    onnxs.store_transposed("w2_quantized")(graph)
    reader = next(node for node in graph.node if node.input[0] == "w2_quantized")
    onnxs.named(reader.attribute, "axis").i = 0


def other_scale_on_reading(graph):
    graph.initializer.append(numpy_helper.from_array(np.array(0.5, np.float32), "other"))
    onnxs.named(graph.node, "c2_DequantizeLinear").input[1] = "other"


@pytest.mark.parametrize(
    "change, signature",
    [
        (onnxs.rescale("c2_scale", 1 / 8), "tag-untrue:Conv:c2"),
        (onnxs.rescale("c2_scale", float("nan")), "tag-untrue:Conv:c2"),
        (onnxs.rescale("k1_scale", 2), "tag-untrue:Conv:k1_quantized"),
        (onnxs.unquantize("conv1"), "tag-lost:Conv:float_weight"),
        (stale_axis, "tag-untrue:Transpose:stored"),
        (other_scale_on_reading, "tag-untrue:DequantizeLinear:c2"),
    ],
)
def test_a_planted_fault_is_the_only_finding(qdq, tmp_path, change, signature):
    assert list(faults(onnxs.edit(qdq, tmp_path / "q.onnx", change))) == [signature]


def test_only_real_inputs_show_that_a_range_is_too_wide(qdq, tmp_path):
    model = onnxs.edit(qdq, tmp_path / "q.onnx", onnxs.rescale("c2_scale", 64))
    assert list(faults(model, onnxs.noise(0))) == ["wrong-value:Conv:c2"]
    with pytest.raises(kerncheck.Inconclusive, match="give a batch of real inputs"):
        kerncheck.check_tags(model)


def test_a_reference_shows_a_wrong_scale_that_nothing_else_does(plain, tmp_path):
    model = onnxs.dynamic(plain, tmp_path / "d.onnx", weight_type=QuantType.QUInt8)
    onnxs.edit(model, model, onnxs.rescale("w1_scale", 1.25))
    assert "no reference gives the float values" in kerncheck.check_tags(model).text
    assert list(faults(model, reference=plain)) == ["tag-untrue:MatMulInteger:w1_quantized"]


@pytest.mark.parametrize("factor", [0, -1, float("nan")])
def test_a_scale_that_changes_a_weights_signs_is_found(plain, tmp_path, factor):
    model = onnxs.dynamic(plain, tmp_path / "d.onnx", weight_type=QuantType.QUInt8)
    onnxs.edit(model, model, onnxs.rescale("w1_scale", factor))
    assert "tag-untrue:MatMulInteger:w1_quantized" in faults(model, reference=plain)


def test_a_rewrite_that_changes_values_is_found(cli):
    """ONNX Runtime 1.24.2 moves the Reshape between a Q and a DQ of its own, which are unsigned."""
    nodes = [
        helper.make_node("DequantizeLinear", ["codes", "scale"], ["real"]),
        helper.make_node("Reshape", ["real", "shape"], ["y"]),
    ]
    stored = {"scale": np.array(0.1, np.float32), "shape": np.array([16])}
    graph = helper.make_graph(
        [helper.make_node("QuantizeLinear", ["x", "scale", "zero"], ["codes"]), *nodes],
        "g",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, [4, 4])],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, [16])],
        [
            numpy_helper.from_array(x, name)
            for name, x in (stored | {"zero": np.array(0, "b")}).items()
        ],
    )
    opsets = [helper.make_opsetid("", 19)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=9), cli.folder / "m.onnx")
    old = cli(1, "tags", "m.onnx", "--python", release("onnxruntime-1.24.2"), says="as optimised")
    assert old["findings"][0]["signature"].endswith(":y")


def test_the_command_writes_reports_and_keeps_a_baseline(cli, qdq):
    def rename(graph):
        onnxs.unquantize("conv1")(graph)
        onnxs.named(graph.node, "conv1").name = "<b>conv1"

    onnxs.edit(qdq, cli.folder / "m.onnx", rename)
    np.savez(cli.folder / "x.npz", **onnxs.noise(0))
    command = ("tags", "m.onnx", "--inputs", "x.npz")
    [finding] = cli(1, *command, says="float, LOST")["findings"]
    assert finding["replay"].endswith(" ".join(command))
    schema = json.loads((ROOT / "docs/report.schema.json").read_text())
    jsonschema.validate(json.loads((cli.folder / "out/report.json").read_text()), schema)
    page = (cli.folder / "out/index.html").read_text()
    assert "&lt;b&gt;conv1" in page and "<b>" not in page and 'class="edge marked"' in page
    cli(1, "report", "out", "--out", "merged", says="float, LOST")
    cli(2, "repro", "out/" + finding["file"], says="use kerncheck tags m.onnx")
    cli(0, *command, "--baseline", "known.toml", "--update-baseline", says="1 added")
    cli(0, *command, "--baseline", "known.toml", says="KNOWN")
    onnxs.edit(qdq, cli.folder / "m.onnx", lambda graph: None)
    assert len(cli(0, *command, "--baseline", "known.toml")["fixed"]) == 1


def test_bad_input_is_refused(cli, qdq):
    whole = qdq.read_bytes()
    for share in (0, 0.01, 0.5, 0.999):
        (cli.folder / "cut.onnx").write_bytes(whole[: int(len(whole) * share)])
        with pytest.raises(ValueError, match="is truncated"):
            kerncheck.check_tags(cli.folder / "cut.onnx")
    external = cli.folder / "m.onnx"
    onnx.save(onnx.load(qdq), external, save_as_external_data=True, location="m.data")
    assert kerncheck.check_tags(external).verdict == "pass"
    (cli.folder / "m.data").unlink()
    cli(2, "tags", "m.onnx", says="external data of m.onnx is missing")
    cli(2, "tags", "absent.onnx", says="there is no file")
    cli(2, "fuzz", "m.onnx", says="kerncheck tags m.onnx")
    cli.write("m.py", "def build(): return 1, 2")
    cli(2, "tags", "m.py:build", says="the model must be an ONNX file, a PyTorch module")
    with pytest.raises(ValueError, match=r"x must be float32\['n', 3, 12, 12\]"):
        kerncheck.check_tags(qdq, np.ones((2, 3)))


def test_what_is_not_understood_is_named_and_no_pass(plain, qdq, tmp_path):
    def unknown(graph):
        onnxs.named(graph.node, "tanh").op_type = "Mystery"

    def recurrent(graph):
        for name in ("W", "R"):
            graph.initializer.append(numpy_helper.from_array(np.ones((1, 12, 12), "f"), name))
        graph.initializer.append(numpy_helper.from_array(np.array([-1, 1, 12]), "rows"))
        graph.node.append(helper.make_node("Reshape", ["x", "rows"], ["steps"]))
        graph.node.append(helper.make_node("RNN", ["steps", "W", "R"], ["z"], hidden_size=12))

    assert "Mystery" in doubts(onnxs.edit(qdq, tmp_path / "a.onnx", unknown))
    assert "RNN is not understood" in doubts(onnxs.edit(qdq, tmp_path / "b.onnx", recurrent))
    assert "does not seem quantized" in doubts(plain)


def test_pt2e():
    import torch
    import torch_models as torches

    torch.manual_seed(0)
    plain, x = torches.ResNet((8, 16), 10).eval(), torches.images(0, 32)
    model = torches.pt2e(plain, 32, float_module="layer2.0.conv1")
    found = {it["name"]: it for it in layers(kerncheck.check_tags(model, x, reference=plain))}
    assert formats(found["layer2.0.conv1"]) == ["float", "float"]
    assert formats(found["fc"]) == ["uint8 per tensor", "int8 per channel"]
    assert not any(layer["is_partial"] for layer in found.values())
    torches.unquantize(model, "layer1.0.conv2")
    torches.rescale_input(model, "layer2.1.conv2", 1 / 8)
    lost, untrue = faults(model, x).values()
    assert lost["signature"] == "tag-lost:conv2d:float_weight"
    assert untrue["signature"].startswith("tag-untrue:relu:layer2.1")
    assert "self.conv2(y)" in line_of(lost) and ".relu()" in line_of(untrue)


def line_of(finding):
    return Path(finding["source"]["file"]).read_text().splitlines()[finding["source"]["line"] - 1]


def test_torchao():
    import torch
    from torchao import quantization

    torch.manual_seed(0)
    plain = torch.nn.Sequential(*(torch.nn.Linear(64, 64) for _ in range(3)))
    x = torch.randn(8, 64)
    for config, first in (
        (quantization.Float8WeightOnlyConfig(), ["float", "float8_e4m3fn per channel"]),
        (
            quantization.Int8DynamicActivationIntxWeightConfig(torch.int4),
            ["int8 per row, dynamic", "int4 per block of 32"],
        ),
        (quantization.Int8WeightOnlyConfig(), ["float", "int8 per channel"]),
    ):
        model = copy.deepcopy(plain)
        quantization.quantize_(model, config, lambda module, name: name in ("0", "1"))
        found = layers(kerncheck.check_tags(model, x, reference=plain))
        assert formats(found[0]) == first and formats(found[2]) == ["float", "float"]
        assert 0.5 < found[0]["error"] / found[0]["predicted"] < 2
    model[0].weight = plain[0].weight
    model[1].weight.qdata.copy_(model[1].weight.qdata.T.clone())
    assert list(faults(model, x)) == ["tag-lost:linear:0.weight", "tag-untrue:linear:1.weight"]
    with pytest.raises(ValueError, match="the model raised RuntimeError"):
        kerncheck.check_tags(model, x[:, :5])
    assert "is not understood" in doubts(torch.nn.LSTM(64, 8), x)


def test_qwix_with_nnx():
    import flax_models
    import qwix

    for provider in (qwix.OdmlQatProvider, qwix.PtqProvider, qwix.QtProvider):
        found = layers(kerncheck.check_tags(*flax_models.mlp(provider)))
        assert [layer["operands"][1]["name"] for layer in found] == [
            "first/kernel",
            "second/kernel",
        ]
        assert {x["format"] for layer in found for x in layer["operands"]} == {"int8"}


@pytest.mark.parametrize(
    "fault, signature, line",
    [
        ("split", "tag-lost:split:up", "jnp.split"),
        ("range", "tag-untrue:concatenate:concatenate", "lax.concatenate"),
    ],
)
def test_qwix_with_linen(fault, signature, line):
    import flax_models
    import qwix

    x = np.random.default_rng(0).normal(size=(1, 8, flax_models.WIDTH)).astype(np.float32)
    provider = qwix.OdmlQatProvider(flax_models.rules())
    found = faults(qwix.quantize_model(flax_models.Gated(fault), provider), x)
    assert list(found) == [signature] and line in line_of(found[signature])


def test_a_float_trace_in_jaxs_cache_leaves_a_weight_float_under_qwix():
    import flax_models
    import jax
    import qwix

    x = np.ones((1, 3, flax_models.WIDTH), np.float32)
    plain = flax_models.Projection()
    variables = plain.init(jax.random.key(0), x)
    model = qwix.quantize_model(plain, qwix.QtProvider(flax_models.rules(weights="int4")))
    assert np.array_equal(model.apply(variables, x), plain.apply(variables, x))
    [found] = faults(model, (variables, x)).values()
    assert found["kind"] == "tag-lost" and "a float trace of jnp.dot" in found["summary"]
    assert kerncheck.check_tags(model, (variables, x[:, :2])).verdict == "pass"


@pytest.mark.nightly
@pytest.mark.parametrize("form", QuantFormat)
def test_four_bit_weights_in_blocks(tmp_path, form):
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

    plain = onnxs.small(tmp_path / "plain.onnx")
    quantizer = MatMulNBitsQuantizer(onnx.load(plain), block_size=16, quant_format=form)
    quantizer.process()
    last = layers(kerncheck.check_tags(quantizer.model.model, reference=plain))[-1]
    assert formats(last)[1].endswith("int4 per block of 16")
    assert 0.5 < last["error"] / last["predicted"] < 2
