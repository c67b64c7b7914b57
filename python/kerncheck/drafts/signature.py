"""What can be read from a kernel's source without compiling it."""

import dataclasses
from typing import Literal


@dataclasses.dataclass
class Parameter:
    """One parameter of a kernel. The kind `option` is a Triton constexpr, and a `struct` has
    `fields`. `dtype` is empty if the source does not give it."""

    name: str
    kind: Literal["input", "output", "integer", "real", "flag", "option", "struct"]
    dtype: str = ""
    default: str = ""
    choices: list[str] = dataclasses.field(default_factory=list)
    fields: list["Parameter"] = dataclasses.field(default_factory=list)
    align: int = 0


@dataclasses.dataclass
class Signature:
    """A kernel's name and parameters, and what its body shows of how it is launched. `symbol` is
    the name with its namespace, and with any template arguments guessed."""

    name: str
    symbol: str
    parameters: list[Parameter]
    grid_rank: int
    has_dynamic_shared: bool = False

    def flat(self) -> list[Parameter]:
        """The parameters, with each struct replaced by its fields."""

        def leaves(parameters: list[Parameter]) -> list[Parameter]:
            return [leaf for p in parameters for leaf in (leaves(p.fields) or [p])]

        return leaves(self.parameters)
