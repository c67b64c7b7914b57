"""Scripts that show a tag's fault as a user of Qwix would see it, through the public interface."""

from ..wire import Head
from .adapter import Adapter, verdict
from .jax_contexts import IMPORTS
from .jax_movement import MOVEMENT
from .literals import assignment
from .program import Program, Step

_IMPORTS = IMPORTS + "from flax import linen as nn\nimport qwix"
_INT8 = 'weight_qtype="int8", act_qtype="int8", act_batch_axes=()'
_EYE = "jnp.dot(lax.slice(eye, (0, 0), (y.size, y.size)), y.reshape(-1, 1))"

# By tag: the rule, what reads the value, and what to look at after `y, stats = train(model)`.
_SYMPTOMS = {
    "weight_name": (
        'weight_qtype="int4"',
        _EYE,
        '"float" if np.array_equal(y, model.apply(variables, *inputs)) else "quantized"',
    ),
    "is_activation": (_INT8, "y", '"the output is an activation"'),
    "fq_rule": (_INT8, "y", '"quantized" if "final_output0" in stats else "float"'),
    "fixed_range": (_INT8, "jnp.sum(y)", 'jax.tree.map(lambda x: x.item(), stats.get("Next_0"))'),
    "allow_fusion": (_INT8, "y + 1.0", '"not fused" if "Next_0" in stats else "fused"'),
    "fq_array": (
        _INT8,
        "jnp.sum(y)",
        '"quantized" if "Next_0" in stats else "taken for quantized"',
    ),
}


def last_moved(program: Program) -> Step | None:
    """The last value that no arithmetic has touched."""
    moved: list[Step] = []
    for step in program.ops:
        if step.op in MOVEMENT and all(x.leaf or x in moved for x in step.inputs):
            moved.append(step)
    return next((step for step in reversed(moved) if step.elements), None)


def _model(adapter: Adapter, program: Program, result: str, reader: str, rows: int) -> list[str]:
    """`rows` is the size of an identity matrix for the reader, if it needs one."""
    leaves = [
        assignment(str(x), x.values, f"jnp.array({{}}, jnp.{x.type})")
        for x in program.steps
        if x.values is not None
    ]
    weights = ", ".join(f'"{w}": {w}' for w in program.leaves("weight"))
    inputs = [*map(str, program.leaves("input")), *(["eye"] if rows else [])]
    eye = ", eye" if rows else ""
    body = [f'{w} = self.param("{w}", lambda _: weights["{w}"])' for w in program.leaves("weight")]
    body += [*adapter.lines(program), f"return Next()({result}{eye})"]
    made = [*leaves, *([f"eye = jnp.eye({rows})"] if rows else [])]
    return [
        _IMPORTS,
        *adapter.helpers(program),
        "\n".join([*made, f"weights, inputs = {{{weights}}}, [{', '.join(inputs)}]"])
        + '\nvariables = {"params": weights}',
        f"class Next(nn.Module):\n    @nn.compact\n    def __call__(self, y{eye}):\n        return {reader}",
        "class Model(nn.Module):\n"
        + ("    moved: bool = True\n\n" if "moved" in result else "")
        + f"    @nn.compact\n    def __call__({', '.join(['self', *inputs])}):\n        "
        + "\n        ".join(body),
    ]


def _train(program: Program, rule: str, strict: bool = False) -> str:
    apply = 'lambda *args: model.apply(*args, mutable="quant_stats")'
    return f"""rules = [qwix.QuantizationRule({rule})]

def train(model):
    model = qwix.quantize_model(model, qwix.OdmlQatProvider(rules, strict={strict}))
    y, state = {"" if program.mode == "eager" else "jax.jit"}({apply})(variables, *inputs)
    return y, state.get("quant_stats", {{}})"""


def conversion(adapter: Adapter, program: Program, step: Step, may_raise: bool = True) -> list[str]:
    """Where both quantize alike, they differ by no more than a tie in each of two roundings."""
    rows = step.shape[0] if step.rank == 2 else step.elements
    reader = "jnp.dot(eye, y)" if step.rank == 2 else _EYE
    convert = "got = jax.jit(lambda *xs: converted.apply(variables, *xs))(*inputs)"
    if not may_raise:
        convert = f"""try:
    {convert}
except Exception as error:
    print("expected: a converted model\\nactual:  ", repr(error))
    sys.exit(1)"""
    check = f"""want, stats = train(Model())
provider = qwix.OdmlConversionProvider(rules, weights, stats, strict=False)
converted = qwix.quantize_model(Model(), provider)
{convert}
i = np.abs(got - want).argmax()
got, want, step = got.ravel()[i], want.ravel()[i], np.abs(want).max() / 127
{verdict("want", "got", "abs(got - want) > 8 * step")}"""
    return [*_model(adapter, program, str(step), reader, rows), _train(program, _INT8), check]


def _clipping(adapter: Adapter, program: Program, step: Step, evidence: Head) -> list[str]:
    position, low, high = evidence["position"], evidence["low"], evidence["high"]
    check = f"""want = Model().apply(variables, *inputs)[{position}, 0]
got = train(Model())[0][{position}, 0]
{verdict("want", "got", f"abs(got - want) > abs(got - np.clip(want, {low}, {high}))")}"""
    reader = "jnp.dot(y.reshape(-1, 1), jnp.ones((1, 1), y.dtype))"
    return [*_model(adapter, program, str(step), reader, 0), _train(program, _INT8), check]


def demonstration(adapter: Adapter, program: Program, evidence: Head) -> list[str]:
    step, name = program.steps[evidence["step"]], evidence["tag"]
    if evidence["kind"] == "crash":
        return [
            *_model(adapter, program, str(step), "y", 0),
            _train(program, _INT8),
            "train(Model())",
        ]
    if evidence["kind"] == "wrong-value":
        return conversion(adapter, program, last_moved(program) or step)
    is_lost = evidence["kind"] == "tag-lost"
    if not is_lost and name == "fixed_range":
        return _clipping(adapter, program, step, evidence)
    if not is_lost and name == "weight_name":
        return conversion(adapter, program, step, may_raise=False)
    rule, reader, symptom = _SYMPTOMS[name]
    operand = next(x for x in step.inputs if x.is_float)
    result = f"{step} if self.moved else {operand}" if is_lost else str(step)
    rows = max(step.elements, operand.elements) if reader == _EYE else 0
    look = f"    y, stats = train(model)\n    return {symptom}"
    if name == "is_activation":
        look = f"    try:\n        train(model)\n    except ValueError as error:\n        return str(error)[:56]\n    return {symptom}"
    want = "look(Model(moved=False))" if is_lost else '"quantized"'
    return [
        *_model(adapter, program, result, reader, rows),
        _train(program, rule, strict=name == "is_activation"),
        f"def look(model):\n{look}",
        f"want, got = {want}, look(Model())\n{verdict('want', 'got', 'got != want')}",
    ]
