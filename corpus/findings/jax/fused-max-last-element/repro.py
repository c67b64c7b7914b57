# t4[32768] is 0, but must be 0.9980451 to 1.0019549 (1 of 32769 elements wrong). Seen with jax
# 0.10.2, Python 3.11.2. Exits 1 while that is so.
import sys

import jax
import jax.numpy as jnp
import numpy as np

x0 = np.full((32769, 3), 0.0, "float32")
x0[32768, 2] = 1.0
x0 = jnp.array(x0, jnp.float32)
x2 = jnp.array([[0.0, 0.0, 0.0], [0.0, 0.0, 1.0]], jnp.float32)


@jax.jit
def f(x0, x2):
    t1 = jnp.transpose(x0, (1, 0))
    t3 = x2 @ t1
    t4 = jnp.max(t3, 0, keepdims=False)
    return [t4]


got = f(x0, x2)[0][32768].item()
print("expected:", 0.9980450868606567, "to", 1.0019549131393433)
print("actual:  ", got)
sys.exit(bool(not (0.9980450868606567 <= got <= 1.0019549131393433)))
