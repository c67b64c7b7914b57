"""The `jax` target, which checks the values that JAX computes for random graphs."""

from typing import Any

import jax

from ..arrays import Array
from .adapter import mode
from .jax_arithmetic import ARITHMETIC
from .jax_contexts import CONTEXTS, IMPORTS
from .jax_movement import MOVEMENT
from .literals import assignment
from .program import Step
from .values import ValueAdapter

_BUILDS_PER_CACHE = 200  # JAX keeps all that it has compiled.


class Jax(ValueAdapter):
    """Runs a graph in JAX on the CPU, either eagerly or under `jax.jit`."""

    packages = ("jax",)
    spellings = MOVEMENT | ARITHMETIC
    dtypes = "f32 f64 f16 bf16 f8e4m3fn f8e5m2 f4e2m1 i64 i32 i16 i8 i4 u64 u32 u16 u8 u4 bool"
    modes = [mode("eager"), mode("jit", 5, fuses=True)]
    contexts = CONTEXTS
    tall_weight = 30  # These are short, and so take a fraction of the time to compile.
    _builds = 0

    def prelude(self, steps: list[Step], mode: str) -> str:
        is_wide = any(step.dtype.endswith("64") for step in steps)
        return IMPORTS + ('jax.config.update("jax_enable_x64", True)' if is_wide else "")

    def compiler(self, mode: str) -> str:
        return "jax.jit" if mode == "jit" else ""

    def before_build(self) -> None:
        jax.config.update("jax_platforms", "cpu")
        jax.config.update("jax_enable_x64", False)
        self._builds += 1
        if self._builds % _BUILDS_PER_CACHE == 0:
            jax.clear_caches()

    def tensor(self, step: Step, values: Array) -> Any:
        return jax.device_put(values.copy())

    def literal(self, step: Step, values: Array) -> str:
        return assignment(str(step), values, f"jnp.array({{}}, jnp.{step.type})")
