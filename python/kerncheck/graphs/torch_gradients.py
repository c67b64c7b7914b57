"""The `torch-grad` and `torch-compile-grad` targets, which check the gradients that PyTorch
computes for random graphs."""

from .adapter import mode
from .gradients import GradientAdapter, differentiable
from .torch_arithmetic import ARITHMETIC
from .torch_movement import MOVEMENT
from .torch_values import Torch


class TorchGradients(GradientAdapter, Torch):
    """Runs autograd on a graph. Its inputs may be strided views into larger buffers."""

    spellings = differentiable(MOVEMENT, ARITHMETIC)
    modes = [mode("eager", fuses=True, backward=True)]
    contexts = {name: Torch.contexts[name] for name in ("vmap", "remat")}

    def backward(self, mode: str, inputs: str, floats: str) -> str:
        return f"""{"forward = torch.compile(forward)" if mode == "compiled" else ""}
def f({inputs}):
    xs = [x.requires_grad_() for x in [{floats}]]
    ys = [y for y in forward({inputs}) if y.requires_grad]
    gs = [torch.tensor(upstream(y), dtype=y.dtype) for y in ys]
    return torch.autograd.grad(ys, xs, gs, materialize_grads=True)"""


class TorchCompileGradients(TorchGradients):
    """Both passes are compiled, which takes seconds, so shrinking tries few graphs."""

    modes = [mode("compiled", fuses=True, backward=True)]
    inputs_per_graph = 10
    builds_per_shrink = 30
