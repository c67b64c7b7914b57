"""attention_with_pipeline_emitter silently leaves out the keys after its last whole block."""
# arch: sm_90

import sys

import jax.numpy as jnp
from jax.experimental.pallas.ops.gpu import attention_mgpu

q, k = jnp.zeros((1, 128, 1, 64), jnp.float16), jnp.zeros((1, 96, 1, 64), jnp.float16)
v = k.at[:, 64:].set(3)
config = attention_mgpu.TuningConfig(64, 64, 2)
print("expected: 1.0, or a refusal")
try:
    actual = float(attention_mgpu.attention_with_pipeline_emitter(q, k, v, config)[0, 0, 0, 0])
except ValueError as error:
    print("actual:   it was refused:", error)
    sys.exit(0)
print("actual:  ", actual)
sys.exit(int(actual != 1))
