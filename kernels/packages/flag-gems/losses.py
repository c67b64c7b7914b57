"""PyTorch's losses with FlagGems enabled, and plain references."""

from gems import enable
from torch import Tensor
from torch.nn import functional


def nll_loss(x: Tensor, labels: Tensor) -> Tensor:
    enable("nll_loss_forward")
    enable("nll_loss_backward")
    return plain_nll_loss(x, labels)


def plain_nll_loss(x: Tensor, labels: Tensor) -> Tensor:
    return functional.nll_loss(x, labels, reduction="sum")


def mean_nll_loss(x: Tensor, labels: Tensor) -> Tensor:
    enable("nll_loss_forward")
    return plain_mean_nll_loss(x, labels)


def plain_mean_nll_loss(x: Tensor, labels: Tensor) -> Tensor:
    return functional.nll_loss(x, labels)


def log_softmax(x: Tensor) -> Tensor:
    """Over the classes of each pixel, as in the cross-entropy of a segmentation model."""
    enable("log_softmax")
    return plain_log_softmax(x)


def plain_log_softmax(x: Tensor) -> Tensor:
    return functional.log_softmax(x, 1)
