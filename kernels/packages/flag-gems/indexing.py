"""PyTorch's indexed reads and writes with FlagGems enabled, and plain references."""

import torch
from gems import enable
from torch import Tensor
from torch.nn import functional


def embedding(weight: Tensor, tokens: Tensor) -> Tensor:
    enable("embedding")
    enable("embedding_backward")
    return plain_embedding(weight, tokens)


def plain_embedding(weight: Tensor, tokens: Tensor) -> Tensor:
    return functional.embedding(tokens, weight)


def scatter_add(x: Tensor, index: Tensor, source: Tensor) -> Tensor:
    enable("scatter_add_")
    result = x.clone()
    result.scatter_add_(0, index, source)
    return result


def plain_scatter_add(x: Tensor, index: Tensor, source: Tensor) -> Tensor:
    return x.scatter_add(0, index, source)


def index_put(x: Tensor, rows: Tensor, values: Tensor) -> Tensor:
    enable("index_put_")
    result = x.clone()
    result.index_put_((rows,), values, accumulate=True)
    return result


def plain_index_put(x: Tensor, rows: Tensor, values: Tensor) -> Tensor:
    return x.index_add(0, torch.where(rows < 0, rows + x.shape[0], rows), values)


def sort(x: Tensor) -> Tensor:
    enable("sort")
    enable("sort_stable")
    return plain_sort(x)


def plain_sort(x: Tensor) -> Tensor:
    return x.sort().values
