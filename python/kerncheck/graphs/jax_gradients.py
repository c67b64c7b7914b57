"""The `jax-grad` target, which checks the gradients that JAX computes for random graphs."""

from .adapter import mode
from .gradients import GradientAdapter, differentiable
from .jax_arithmetic import ARITHMETIC
from .jax_contexts import CONTEXTS
from .jax_movement import MOVEMENT
from .jax_values import Jax


class JaxGradients(GradientAdapter, Jax):
    """Runs `jax.vjp` of a graph, either eagerly or under `jax.jit`."""

    spellings = differentiable(MOVEMENT, ARITHMETIC)
    modes = [mode("eager", fuses=True, backward=True), mode("jit", 5, fuses=True, backward=True)]
    # JAX cannot go backwards through a while_loop.
    contexts = {name: text for name, text in CONTEXTS.items() if name != "while_loop"}

    def backward(self, mode: str, inputs: str, floats: str) -> str:
        return f"""{"@jax.jit" if mode == "jit" else ""}
def f({inputs}):
    ys, pull = jax.vjp(lambda {floats}: forward({inputs}), {floats})
    return pull([jnp.asarray(upstream(y), y.dtype) for y in ys])"""
