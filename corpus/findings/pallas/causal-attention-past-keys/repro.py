"""With more queries than keys, causal attention also attends to keys past the end."""
# arch: sm_90

import sys

import jax.numpy as jnp
from jax.experimental.pallas.ops.gpu import attention_mgpu

q, k = jnp.zeros((1, 256, 1, 64), jnp.float16), jnp.zeros((1, 128, 1, 64), jnp.float16)
config = attention_mgpu.TuningConfig(64, 64, 2, causal=True)
actual = float(attention_mgpu.attention(q, k, jnp.ones_like(k), config)[0, -1, 0, 0])
print("expected: 1.0")
print("actual:  ", actual)
sys.exit(int(actual != 1))
