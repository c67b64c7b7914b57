"""The strictest contract that each kernel keeps on the CPU, where that is not `standard`."""

_EAGER = ("standard", "storage", "storage")
_JAX_EAGER = (
    "log2 sigmoid silu gelu gelu-tanh cumsum softmax log_softmax logsumexp scatter_add segment_sum"
)

# For f32, bf16 and f16. docs/results.md explains each "none".
_EXPECTED = {
    **{("torch", op): _EAGER for op in ("log_softmax", "logsumexp", "scatter_add")},
    **{("torch", op): ("none", "none", "standard") for op in ("fmod", "remainder")},
    **{("jax", op): _EAGER for op in _JAX_EAGER.split()},
    ("jax", "exp2"): ("fast", "storage", "storage"),
    ("jax", "expm1"): ("standard", "standard", "storage"),
    ("jax", "layernorm"): ("none", "storage", "none"),
}

DTYPES = ("f32", "bf16", "f16")


def expected(framework: str, op: str, dtype: str) -> str:
    return _EXPECTED.get((framework, op), ("standard",) * 3)[DTYPES.index(dtype)]
