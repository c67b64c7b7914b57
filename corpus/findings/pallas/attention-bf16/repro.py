"""attention says that it supports bf16, but its buffers are f16, so every such call raises."""
# arch: sm_90

import sys

import jax.numpy as jnp
from jax.experimental.pallas.ops.gpu import attention_mgpu

x = jnp.ones((1, 128, 1, 64), jnp.bfloat16)
print("expected: 1.0")
try:
    actual = float(attention_mgpu.attention(x, x, x, attention_mgpu.TuningConfig(64, 64, 2)).max())
except ValueError as error:
    print("actual:  ", error)
    sys.exit(1)
print("actual:  ", actual)
sys.exit(int(actual != 1))
