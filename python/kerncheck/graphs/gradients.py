"""Runs a graph backwards, for the gradient of each floating-point input."""

from abc import abstractmethod

from ..wire import Head
from .program import Program, Spellings, Step, names
from .values import ValueAdapter

# The ops that the core has a derivative for, beside those that move data.
_COMPUTING = "add sub mul neg square sin cos tanh sigmoid relu sum mean cumsum softmax log_softmax"
_COMPUTING += " matmul"
# A scatter's gradient is not unique where indices repeat, and a cast's would mix two dtypes.
_LEFT_OUT = ("scatter", "cast")
# These stop a gradient on purpose, or take another one than relu does at zero.
_OTHER_GRADIENTS = ("lax.stop_gradient", "torch.detach", "jnp.maximum", "clamp_min")

# The same numbers as in oracle/gradients/adjoint.hpp.
_UPSTREAM = """
def upstream(y):
    return ((7 * np.arange(np.prod(y.shape, dtype=int)) % 11 - 4.5) / 4).reshape(tuple(y.shape))
"""


def differentiable(movement: Spellings, arithmetic: Spellings) -> Spellings:
    every = movement | {op: arithmetic[op] for op in _COMPUTING.split()}
    return {
        op: {name: way for name, way in ways.items() if name not in _OTHER_GRADIENTS}
        for op, ways in every.items()
        if op not in _LEFT_OUT
    }


def _gradient_of(x: Step) -> Step:
    return Step({"name": f"d{x}", "dtype": x.dtype, "shape": x.shape}, [])


class GradientAdapter(ValueAdapter):
    """`f` returns the gradients. The graph itself becomes the function `forward`."""

    dtypes = "f32"
    tall_weight = 0
    most_ops = 6
    inputs_per_graph = 3

    @abstractmethod
    def backward(self, mode: str, inputs: str, floats: str) -> str:
        """Defines `f`. `inputs` names all the inputs, and `floats` those that have gradients."""

    def _floats(self, program: Program) -> list[Step]:
        return [x for x in program.leaves("input") if x.is_float]

    def results(self, program: Program) -> list[Step]:
        return [_gradient_of(x) for x in self._floats(program)]

    def at_fault(self, program: Program, evidence: Head) -> Step:
        return _gradient_of(program.steps[evidence["gradient_of"]])

    def function(self, program: Program) -> str:
        inputs = names(program.leaves("input"))
        lines = [
            f"def forward({inputs}):",
            *self.lines(program),
            f"return [{names(program.results)}]",
        ]
        backward = self.backward(program.mode, inputs, names(self._floats(program)))
        return "\n".join([_UPSTREAM, "\n    ".join(lines), "", backward])
