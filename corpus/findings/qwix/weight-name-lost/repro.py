# tile drops weight_name=w0, so the weight silently stays float. Seen with qwix 0.1.10, flax 0.12.8,
# jax 0.10.2, Python 3.11.2. Exits 1 while that is so.
import sys

import jax
import jax.numpy as jnp
import numpy as np
import qwix
from flax import linen as nn

w0 = jnp.array(46.466564, jnp.float32)
variables, inputs = {"params": {"w0": w0}}, []
rules = [qwix.QuantizationRule(weight_qtype="int4")]


class Model(nn.Module):
    moved: bool = True

    @nn.compact
    def __call__(self):
        w0 = self.param("w0", nn.initializers.zeros, ())
        t1 = jnp.tile(w0, ())
        y = t1 if self.moved else w0
        return jnp.dot(jnp.eye(y.size), y.reshape(-1, 1))


def train(model, strict=False):
    model = qwix.quantize_model(model, qwix.OdmlQatProvider(rules, strict=strict))
    y, state = jax.jit(lambda *args: model.apply(*args, mutable="quant_stats"))(variables, *inputs)
    return y, state.get("quant_stats", {})


def look(model):
    same = np.array_equal(train(model)[0], model.apply(variables, *inputs))
    return "a float weight" if same else "an int4 weight"


want, got = look(Model(moved=False)), look(Model())
print("expected:", want)
print("actual:  ", got)
sys.exit(bool(got != want))
