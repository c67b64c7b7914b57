"""JAX's transformations, each around one op. None changes what the op computes."""

IMPORTS = """
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
"""

CONTEXTS = {
    "jit": """
def under_jit(f, *xs):
    return jax.jit(f)(*xs)
""",
    "scan": """
def under_scan(f, *xs):
    _, ys = lax.scan(lambda _, x: (None, f(*x)), None, [lax.broadcast(x, [2]) for x in xs], 2)
    return lax.index_in_dim(ys, 1, keepdims=False)
""",
    "while_loop": """
def under_while_loop(f, *xs):
    return lax.while_loop(lambda s: s[0] < 2, lambda s: (s[0] + 1, f(*xs)), (0, f(*xs)))[1]
""",
    "cond": """
def under_cond(f, *xs):
    return lax.cond(lax.optimization_barrier(True), f, f, *xs)
""",
    "vmap": """
def under_vmap(f, *xs):
    ys = jax.vmap(f, axis_size=2)(*(lax.broadcast(x, [2]) for x in xs))
    return lax.index_in_dim(ys, 1, keepdims=False)
""",
    "remat": """
def under_remat(f, *xs):
    return jax.checkpoint(f)(*xs)
""",
    "custom_jvp": """
def under_custom_jvp(f, *xs):
    g = jax.custom_jvp(f)
    g.defjvp(lambda primals, tangents: jax.jvp(f, primals, tangents))
    return g(*xs)
""",
    "custom_vjp": """
def under_custom_vjp(f, *xs):
    g = jax.custom_vjp(f)
    g.defvjp(lambda *primals: jax.vjp(f, *primals), lambda pull, cotangent: pull(cotangent))
    return g(*xs)
""",
}
