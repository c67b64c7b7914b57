# t2[4093] is 1, but must be 0 (1 of 4096 elements wrong). Seen with jax 0.10.2, Python 3.11.2.
# Exits 1 while that is so.
import sys

import jax
import jax.numpy as jnp
import numpy as np

x0 = np.full((2, 4096), 0.0, "float32")
x0[1, 4093] = 0.7
x0 = jnp.array(x0, jnp.float32)


@jax.jit
def f(x0):
    t1 = jnp.max(x0, 0, keepdims=False)
    t2 = t1.astype(jnp.int8)
    return [t2]


got = f(x0)[0][4093].item()
print("expected:", 0.0)
print("actual:  ", got)
sys.exit(bool(not (got == 0.0)))
