"""The Hopper attention that ships in JAX, on one head. It does not scale its logits."""

import jax
import jax.numpy as jnp
from jax.experimental.pallas.ops.gpu import attention_mgpu


def _heads(*arrays: jax.Array) -> list[jax.Array]:
    return [x[None, :, None] for x in arrays]


@jax.jit  # type: ignore[untyped-decorator]
def causal(q: jax.Array, k: jax.Array, v: jax.Array) -> jax.Array:
    config = attention_mgpu.TuningConfig(64, 64, 2, causal=True)
    return attention_mgpu.attention(*_heads(q, k, v), config)[0, :, 0]


def plain_causal(q: jax.Array, k: jax.Array, v: jax.Array) -> jax.Array:
    """Masks from the first row, as the module's own reference does."""
    is_seen = jnp.arange(len(q))[:, None] >= jnp.arange(len(k))
    return jax.nn.softmax(jnp.where(is_seen, q @ k.T, -jnp.inf)) @ v


@jax.jit  # type: ignore[untyped-decorator]
def by_emitter(q: jax.Array, k: jax.Array, v: jax.Array) -> jax.Array:
    config = attention_mgpu.TuningConfig(64, 64, 2)
    return attention_mgpu.attention_with_pipeline_emitter(*_heads(q, k, v), config)[0, :, 0]


def plain(q: jax.Array, k: jax.Array, v: jax.Array) -> jax.Array:
    return jax.nn.softmax(q @ k.T) @ v


@jax.jit  # type: ignore[untyped-decorator]
def full(q: jax.Array, k: jax.Array, v: jax.Array) -> jax.Array:
    config = attention_mgpu.TuningConfig(64, 64, 2)
    return attention_mgpu.attention(*_heads(q, k, v), config)[0, :, 0]
