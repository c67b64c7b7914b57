"""Scripts that show a tag's fault as a user of Qwix would see it, through the public interface."""

from ..wire import Head
from .adapter import Adapter, verdict
from .jax_contexts import IMPORTS
from .jax_movement import MOVEMENT
from .literals import assignment
from .program import Program, Step

_INT8 = 'weight_qtype="int8", act_qtype="int8", act_batch_axes=()'
_COLUMN = "jnp.dot(jnp.eye(y.size), y.reshape(-1, 1))"
_POINTS = 'return f"quantized at {sorted(train(model)[1])}"'

# By tag: the rule, what reads the value, and the body of a function that looks at the model.
_SYMPTOMS = {
    "weight_name": (
        'weight_qtype="int4"',
        _COLUMN,
        "same = np.array_equal(train(model)[0], model.apply(variables, *inputs))\n"
        '    return "a float weight" if same else "an int4 weight"',
    ),
    "is_activation": (
        _INT8,
        "y",
        """try:
        train(model, strict=True)
    except ValueError as error:
        return str(error).partition(".")[0]
    return 'the model runs'""",
    ),
    "fq_rule": (_INT8, "y", _POINTS),
    "allow_fusion": (_INT8, "y + 1.0", _POINTS),
    "fixed_range": (
        _INT8,
        "jnp.mean(y)",
        'return jax.tree.map(np.sum, train(model)[1].get("mean0"))',
    ),
    "fq_array": (
        _INT8,
        "jnp.mean(y)",
        'return "quantized" if "mean0" in train(model)[1] else "not"',
    ),
}


def last_moved(program: Program) -> Step | None:
    """The last value that no arithmetic has touched, and if possible one that holds a weight."""
    holds_weight = {step: step.leaf == "weight" for step in program.steps if step.leaf}
    for step in program.ops:
        if step.op in MOVEMENT and all(x in holds_weight for x in step.inputs):
            holds_weight[step] = any(holds_weight[x] for x in step.inputs)
    moved = [step for step in reversed(program.ops) if step in holds_weight and step.elements]
    return max(moved, key=holds_weight.__getitem__, default=None)


def _model(
    adapter: Adapter, program: Program, y: object, reader: str, rule: str = _INT8
) -> list[str]:
    """Defines `Model`, `variables`, `inputs`, `rules` and `train`."""
    leaves = [
        assignment(str(x), x.values, f"jnp.array({{}}, jnp.{x.type})")
        for x in program.steps
        if x.values is not None
    ]
    weights = ", ".join(f'"{w}": {w}' for w in program.leaves("weight"))
    inputs = [str(x) for x in program.leaves("input")]
    leaves.append(f'variables, inputs = {{"params": {{{weights}}}}}, [{", ".join(inputs)}]')
    body = [
        f"def __call__({', '.join(['self', *inputs])}):",
        *(
            f'{w} = self.param("{w}", nn.initializers.zeros, {w.shape})'
            for w in program.leaves("weight")
        ),
        *adapter.lines(program),
        f"y = {y}",
        f"return {reader}",
    ]
    field = "    moved: bool = True\n\n" if "moved" in str(y) else ""
    apply = 'lambda *args: model.apply(*args, mutable="quant_stats")'
    return [
        IMPORTS + "from flax import linen as nn\nimport qwix",
        *adapter.helpers(program),
        "\n".join([*leaves, f"rules = [qwix.QuantizationRule({rule})]"]),
        f"class Model(nn.Module):\n{field}    @nn.compact\n    " + "\n        ".join(body),
        f"""def train(model, strict=False):
    model = qwix.quantize_model(model, qwix.OdmlQatProvider(rules, strict=strict))
    y, state = {"" if program.mode == "eager" else "jax.jit"}({apply})(variables, *inputs)
    return y, state.get("quant_stats", {{}})""",
    ]


def conversion(adapter: Adapter, program: Program, step: Step, may_raise: bool = True) -> list[str]:
    """A script that compares the converted model with the trained one. If both quantize alike, they
    differ by no more than a tie in each of a few roundings."""
    rows = step.elements // (step.shape[-1] if step.rank > 1 else 1)
    reader = f"jnp.dot(jnp.eye({rows}), y.reshape({rows}, -1))"
    convert = "got = jax.jit(lambda *xs: converted.apply(variables, *xs))(*inputs)"
    if not may_raise:
        convert = f"""try:
    {convert}
except (TypeError, ValueError) as error:
    print("expected: a converted model\\nactual:  ", repr(error))
    sys.exit(1)"""
    check = f"""want, stats = train(Model())
provider = qwix.OdmlConversionProvider(rules, variables["params"], stats, strict=False)
converted = qwix.quantize_model(Model(), provider)
{convert}
i = np.abs(got - want).argmax()
got, want, step = got.ravel()[i], want.ravel()[i], np.abs(want).max() / 127
{verdict("want", "got", "abs(got - want) > 8 * step")}"""
    return [*_model(adapter, program, step, reader), check]


def _clipping(adapter: Adapter, program: Program, step: Step, evidence: Head) -> list[str]:
    position, low, high = evidence["position"], evidence["low"], evidence["high"]
    check = f"""want = Model().apply(variables, *inputs)[{position}, 0]
got = train(Model())[0][{position}, 0]
{verdict("want", "got", f"abs(got - want) > abs(got - np.clip(want, {low}, {high}))")}"""
    reader = "jnp.dot(y.reshape(-1, 1), jnp.ones((1, 1), y.dtype))"
    return [*_model(adapter, program, step, reader), check]


def demonstration(adapter: Adapter, program: Program, evidence: Head) -> list[str]:
    step, name, kind = program.steps[evidence["step"]], evidence["tag"], evidence["kind"]
    if kind == "crash":
        return [*_model(adapter, program, step, "y"), "train(Model())"]
    if kind == "wrong-value":
        return conversion(adapter, program, last_moved(program) or step)
    if (kind, name) == ("tag-untrue", "fixed_range"):
        return _clipping(adapter, program, step, evidence)
    if (kind, name) == ("tag-untrue", "weight_name"):
        return conversion(adapter, program, step, may_raise=False)
    rule, reader, look = _SYMPTOMS[name]
    # For a loss, the op's own operand shows what the tag would have done.
    operand = next(x for x in step.inputs if x.is_float)
    y = f"{step} if self.moved else {operand}" if kind == "tag-lost" else step
    want = "look(Model(moved=False))" if kind == "tag-lost" else '"quantized"'
    return [
        *_model(adapter, program, y, reader, rule),
        f"def look(model):\n    {look}",
        f"want, got = {want}, look(Model())\n{verdict('want', 'got', 'got != want')}",
    ]
