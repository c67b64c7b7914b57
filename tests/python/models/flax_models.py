"""A small transformer in Flax, under each of Qwix's providers."""

import jax
import jax.numpy as jnp
import qwix
from flax import linen as nn
from flax import nnx

WIDTH = 32


class Gated(nn.Module):
    """A gated MLP. `fault` is another way to write it, which Qwix may not follow."""

    fault: str = ""

    @nn.compact
    def __call__(self, x):
        up = self.param("up", nn.initializers.lecun_normal(), (WIDTH, 2 * WIDTH))
        if self.fault == "split":
            halves = jnp.split(up, 2, 1)  # The split.
            h = jnp.concatenate([jnp.dot(x, half) for half in halves], -1)
        elif self.fault == "gather":
            h = jnp.dot(x, up[:, jnp.arange(2 * WIDTH)[::-1]])  # The gather.
        else:
            h = jnp.dot(x, up)
        gate, value = h[..., :WIDTH], h[..., WIDTH:]
        if self.fault == "range":
            return nn.Dense(WIDTH)(jax.lax.concatenate([jnp.tanh(gate), 4 * value], 2))
        return nn.Dense(WIDTH)(jnp.tanh(gate) * value)


class Transformer(nn.Module):
    """The last block has the fault."""

    fault: str = ""
    blocks: int = 2

    @nn.compact
    def __call__(self, tokens):
        x = nn.Embed(64, WIDTH)(tokens)
        for block in range(self.blocks):
            x += nn.MultiHeadDotProductAttention(2, name=f"attention{block}")(nn.LayerNorm()(x))
            fault = self.fault if block == self.blocks - 1 else ""
            x += Gated(fault, name=f"mlp{block}")(nn.LayerNorm()(x))
        return nn.Dense(64, name="head")(x)


class Projection(nn.Module):
    @nn.compact
    def __call__(self, x):
        return jnp.dot(x, self.param("kernel", nn.initializers.lecun_normal(), (WIDTH, 5)))


class Mlp(nnx.Module):
    def __init__(self, rngs):
        self.first, self.second = (nnx.Linear(WIDTH, WIDTH, rngs=rngs) for _ in range(2))

    def __call__(self, x):
        return self.second(jnp.tanh(self.first(x)))


def tokens(seed=0):
    return jax.random.randint(jax.random.key(seed), (2, 16), 0, 64)


def rules(path=".*", weights="int8", activations="int8"):
    return [qwix.QuantizationRule(module_path=path, weight_qtype=weights, act_qtype=activations)]


def transformer(provider, fault="", blocks=2, **rule):
    """The quantized model, bound to its variables, and its inputs."""
    plain = Transformer(fault, blocks)
    own = rules(**rule)
    kinds = {"qt": qwix.QtProvider, "ptq": qwix.PtqProvider}
    model = qwix.quantize_model(plain, kinds.get(provider, qwix.OdmlQatProvider)(own))
    variables = jax.jit(model.init)(jax.random.key(0), tokens())
    if provider in ("odml", "converted"):
        calibrate = jax.jit(lambda v, x: model.apply(v, x, mutable="quant_stats")[1])
        variables |= calibrate(variables, tokens(1))
    if provider == "converted":
        stats = variables.pop("quant_stats")
        converter = qwix.OdmlConversionProvider(own, variables["params"], stats)
        model = qwix.quantize_model(plain, converter)
    return model.bind(variables), (tokens(),)


def mlp(provider):
    x = jax.random.normal(jax.random.key(0), (8, WIDTH))
    return qwix.quantize_model(Mlp(nnx.Rngs(0)), provider(rules()), x), (x,)


def with_split():
    return transformer("odml", "split")


def with_gather():
    return transformer("odml", "gather")


def sound():
    return transformer("odml")


def with_untrue_range():
    return transformer("odml", "range")


def with_small_statistics():
    model, inputs = sound()
    plain, variables = model.unbind()
    own = variables["quant_stats"]["mlp1"]["Dense_0"]["dot_general0_lhs"]
    own.update({name: sum / 8 for name, sum in own.items() if name != "count"})
    return plain.bind(variables), inputs


def stays_float(fault):
    """Whether an int4 rule for the last gated weight leaves the model's output as it was."""
    plain = Transformer(fault)
    variables = plain.init(jax.random.key(0), tokens())
    provider = qwix.OdmlQatProvider(rules("mlp1", "int4", None))
    got = qwix.quantize_model(plain, provider).apply(variables, tokens())
    return bool(jnp.allclose(got, plain.apply(variables, tokens()), atol=1e-4))
