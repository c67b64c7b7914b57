# t2[1] is -0, but must be -2 to -1 (1 of 2 elements wrong). Seen with jax 0.10.2, Python 3.11.2.
# Exits 1 while that is so.
import sys

import jax.numpy as jnp

x0 = jnp.array([0.0, -3.0040553e38], jnp.bfloat16)
x1 = jnp.array(3.0040553e38, jnp.bfloat16)


def f(x0, x1):
    t2 = jnp.floor_divide(x0, x1)
    return [t2]


got = f(x0, x1)[0][1].item()
print("expected:", -2.0, "to", -1.0)
print("actual:  ", got)
sys.exit(bool(not (-2.0 <= got <= -1.0)))
