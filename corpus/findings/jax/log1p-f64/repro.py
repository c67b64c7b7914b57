# t1 is -0.5108256237659852, but must be -0.5108256237659912 to -0.5108256237659903 (1 of 1 elements
# wrong). Seen with jax 0.10.2, Python 3.11.2. Exits 1 while that is so.
import sys

import jax
import jax.numpy as jnp

jax.config.update("jax_enable_x64", True)

x0 = jnp.array(-0.4, jnp.float64)


def f(x0):
    t1 = jnp.log1p(x0)
    return [t1]


got = f(x0)[0][()].item()
print("expected:", -0.5108256237659912, "to", -0.5108256237659903)
print("actual:  ", got)
sys.exit(bool(not (-0.5108256237659912 <= got <= -0.5108256237659903)))
