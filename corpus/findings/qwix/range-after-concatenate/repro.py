# concatenate leaves fixed_range=(-1.0, 0.9921875) though t3[0] is -49.9, so values outside that
# range are silently clipped. Seen with qwix 0.1.10, flax 0.12.8, jax 0.10.2, Python 3.11.2. Exits 1
# while that is so.
import sys

import jax
import jax.numpy as jnp
import numpy as np
import qwix
from flax import linen as nn

x0 = jnp.array([-5.220437], jnp.float32)
w2 = jnp.array([-49.871025], jnp.float32)
variables, inputs = {"params": {"w2": w2}}, [x0]
rules = [qwix.QuantizationRule(weight_qtype="int8", act_qtype="int8", act_batch_axes=())]


class Model(nn.Module):
    @nn.compact
    def __call__(self, x0):
        w2 = self.param("w2", nn.initializers.zeros, (1,))
        t1 = jnp.tanh(x0)
        t3 = jnp.concatenate([w2, t1], 0)
        y = t3
        return jnp.dot(y.reshape(-1, 1), jnp.ones((1, 1), y.dtype))


def train(model, strict=False):
    model = qwix.quantize_model(model, qwix.OdmlQatProvider(rules, strict=strict))
    y, state = jax.jit(lambda *args: model.apply(*args, mutable="quant_stats"))(variables, *inputs)
    return y, state.get("quant_stats", {})


want = Model().apply(variables, *inputs)[0, 0]
got = train(Model())[0][0, 0]
print("expected:", want)
print("actual:  ", got)
sys.exit(bool(abs(got - want) > abs(got - np.clip(want, -1, 0.9921875))))
