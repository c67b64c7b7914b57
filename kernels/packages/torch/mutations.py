"""Functions that change an argument in place, compiled by Inductor. Each gets a copy to change."""

import torch


@torch.compile(dynamic=False)  # type: ignore[untyped-decorator]
def _scale_by_running_max(x: torch.Tensor, running: torch.Tensor) -> torch.Tensor:
    running.lerp_(x.abs().amax(1), 0.5)
    return x / running[:, None]


def running_max(x: torch.Tensor, running: torch.Tensor) -> torch.Tensor:
    """Updates each row's running scale and then applies it, as a quantizer's observer does."""
    return _scale_by_running_max(x, running.clone())


def plain_running_max(x: torch.Tensor, running: torch.Tensor) -> torch.Tensor:
    return x / (0.5 * running + 0.5 * x.abs().amax(1))[:, None]


@torch.compile(dynamic=False)  # type: ignore[untyped-decorator]
def _attach_to_root(parent: torch.Tensor, nodes: torch.Tensor) -> None:
    parent[parent[nodes]] = 0


def attach_parents(parent: torch.Tensor, nodes: torch.Tensor) -> torch.Tensor:
    """Attaches the parents of some nodes to node 0, as a step of union-find does."""
    parent = parent.clone()
    _attach_to_root(parent, nodes)
    return parent


def plain_attach_parents(parent: torch.Tensor, nodes: torch.Tensor) -> torch.Tensor:
    return parent.scatter(0, parent[nodes], torch.zeros_like(nodes))


@torch.compile(dynamic=False)  # type: ignore[untyped-decorator]
def _euler_step(position: torch.Tensor, velocity: torch.Tensor) -> None:
    torch._foreach_add_([position, velocity], [0.5 * velocity, -0.5 * position])


def oscillate(position: torch.Tensor, velocity: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """One explicit step of a spring, in which each of two tensors moves by the other."""
    position, velocity = position.clone(), velocity.clone()
    _euler_step(position, velocity)
    return position, velocity


def plain_oscillate(
    position: torch.Tensor, velocity: torch.Tensor
) -> tuple[torch.Tensor, torch.Tensor]:
    return position + 0.5 * velocity, velocity - 0.5 * position
