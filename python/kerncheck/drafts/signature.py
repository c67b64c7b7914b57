"""What can be read from a kernel's source without compiling it."""

import dataclasses
from typing import Literal


@dataclasses.dataclass
class Parameter:
    """An `option` is a Triton constexpr. A `dtype` that the source does not give is empty."""

    name: str
    kind: Literal["input", "output", "integer", "real", "flag", "option", "struct"]
    dtype: str = ""
    default: str = ""
    choices: list[str] = dataclasses.field(default_factory=list)
    fields: list["Parameter"] = dataclasses.field(default_factory=list)
    align: int = 0


@dataclasses.dataclass
class Signature:
    """`symbol` is the name with its namespace, and with any template arguments guessed."""

    name: str
    symbol: str
    parameters: list[Parameter]
    grid_rank: int
    has_dynamic_shared: bool = False

    def flat(self) -> list[Parameter]:
        """With each struct's fields in its place."""

        def leaves(parameters: list[Parameter]) -> list[Parameter]:
            return [leaf for p in parameters for leaf in (leaves(p.fields) or [p])]

        return leaves(self.parameters)
