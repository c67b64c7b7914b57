"""Causal attention's first block exits with loads into its shared memory still in flight."""
# arch: sm_90

import sys

import jax.numpy as jnp
from jax.experimental.pallas.ops.gpu import attention_mgpu

# The first 128 queries need one block of keys, but two are fetched. The values are usually right,
# and `kerncheck run --arch sm_90` shows the hazard.
x = jnp.ones((1, 256, 1, 64), jnp.float16)
config = attention_mgpu.TuningConfig(64, 128, 2, causal=True)
actual = float(attention_mgpu.attention(x, x, x, config).min())
print("expected: 1.0")
print("actual:  ", actual)
sys.exit(int(actual != 1))
