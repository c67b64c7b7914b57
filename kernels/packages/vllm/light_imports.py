"""Lets vLLM's Triton launchers be imported without its engine and that engine's dependencies.

The modules that the launchers run are imported unchanged. Any other module of vLLM, the compiled
ones too, gets an empty stand-in whose names are empty classes, as annotations and bases need."""

import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType

# These modules are real, as is everything below them.
REAL = (
    "vllm.envs",
    "vllm.logger",
    "vllm.logging_utils",
    "vllm.platforms",
    "vllm.plugins",
    "vllm.third_party.pynvml",
    "vllm.triton_utils",
    "vllm.utils.import_utils",
    "vllm.utils.math_utils",
    "vllm.utils.mem_constants",
    "vllm.utils.mem_utils",
    "vllm.utils.platform_utils",
    "vllm.utils.torch_version",
    "vllm.model_executor.determinism",
    "vllm.model_executor.models.diffusion_gemma_sampler",
    "vllm.model_executor.warmup.jit_warmup",
    "vllm.model_executor.warmup.jit_warmup_triton_helper",
    "vllm.third_party.flash_linear_attention.ops.fused_sigmoid_gating",
    "vllm.v1.attention.ops",
    "vllm.v1.worker.gpu.sample.logit_bias",
    "vllm.v1.worker.gpu.spec_decode.multi_module_mtp.speculator",
)


def _is_real(name: str) -> bool:
    return any(f"{name}.".startswith(f"{real}.") for real in REAL)


def _shared_memory(device: int) -> int:
    """The one compiled function that the launchers call. It only reads a property of the GPU."""
    return int(
        sys.modules["torch"].cuda.get_device_properties(device).shared_memory_per_block_optin
    )


class _Empty(type):
    """The members of an enumeration serve as default arguments."""

    def __getattr__(cls, name: str) -> None:
        if not name.isupper():
            raise AttributeError(name)


class _StandIn(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        def empty_class(name: str) -> type:
            if name.startswith("_") or _is_real(f"{module.__name__}.{name}"):
                raise AttributeError(name)
            return _Empty(name, (), {})

        module.__dict__["__getattr__"] = empty_class
        if module.__name__ == "vllm._custom_ops":
            module.__dict__["get_max_shared_memory_per_block_device_attribute"] = _shared_memory


class _Finder:
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name.partition(".")[0] != "vllm":
            return None
        spec = PathFinder.find_spec(name, path)
        if spec and spec.origin and not _is_real(name):
            spec.loader = _StandIn(name, spec.origin)
        return spec


sys.meta_path.insert(0, _Finder())
