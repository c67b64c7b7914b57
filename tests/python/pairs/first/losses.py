"""Classification, regression and metric-learning losses."""

import numpy as np
import torch
import torch.nn.functional as F


def labels(logits):
    rows, classes = logits.shape
    return (torch.arange(rows) * 7 + 3) % classes


def padded_labels(logits):
    target = labels(logits)
    target[4::5] = -100
    return target


def smoothed_loss(logits):
    return F.cross_entropy(logits, labels(logits), label_smoothing=0.1)


def smoothed_loss_split(logits):
    logp = logits.log_softmax(-1)
    nll = -logp.gather(1, labels(logits)[:, None]).squeeze(1)
    return (0.9 * nll - 0.1 * logp.mean(-1)).mean()


def smoothed_loss_other_classes(logits):
    target = torch.full_like(logits, 0.1 / (logits.shape[1] - 1))
    target.scatter_(1, labels(logits)[:, None], 0.9)
    return -(target * logits.log_softmax(-1)).sum(-1).mean()


def head_loss(hidden, weight):
    logits = hidden @ weight.T
    return F.cross_entropy(logits, padded_labels(logits))


def head_loss_chunked(hidden, weight):
    target = padded_labels(hidden.new_empty(len(hidden), len(weight)))
    total = sum(
        F.cross_entropy(h @ weight.T, t, reduction="sum")
        for h, t in zip(hidden.split(8), target.split(8), strict=True)
    )
    return total / (target != -100).sum()


def head_loss_counts_padding(hidden, weight):
    logits = hidden @ weight.T
    return F.cross_entropy(logits, padded_labels(logits), reduction="none").mean()


def binary_loss(logits, target):
    return F.binary_cross_entropy_with_logits(logits, target, reduction="none")


def binary_loss_expanded(logits, target):
    return logits.clamp_min(0) - logits * target + torch.log1p(torch.exp(-logits.abs()))


def binary_loss_from_probabilities(logits, target):
    p = torch.sigmoid(logits).clamp(1e-7, 1 - 1e-7)
    return -(target * p.log() + (1 - target) * (1 - p).log())


def huber(pred, target):
    error = np.abs(pred - target)
    return np.where(error <= 1.5, 0.5 * error**2, 1.5 * (error - 0.75)).mean()


def huber_branchless(pred, target):
    error = np.abs(pred - target)
    inner = np.minimum(error, 1.5)
    return (inner * (error - 0.5 * inner)).mean()


def squared_error(pred, target):
    return np.square(pred - target).mean()


def squared_error_microbatched(pred, target):
    starts = range(0, len(pred), 16)
    return np.mean([squared_error(pred[i : i + 16], target[i : i + 16]) for i in starts])


def distillation(student, teacher):
    logp, logq = (teacher / 2).log_softmax(-1), (student / 2).log_softmax(-1)
    return 4 * (logp.exp() * (logp - logq)).sum(-1).mean()


def distillation_library(student, teacher):
    logp, logq = (teacher * 0.5).log_softmax(-1), (student * 0.5).log_softmax(-1)
    return F.kl_div(logq, logp, reduction="batchmean", log_target=True) * 4


def contrastive(image, text):
    logits = F.normalize(image, dim=-1) @ F.normalize(text, dim=-1).T / 0.07
    target = torch.arange(len(logits))
    return (F.cross_entropy(logits, target) + F.cross_entropy(logits.T, target)) / 2


def contrastive_diagonal(image, text):
    logits = F.normalize(image, dim=-1) @ F.normalize(text, dim=-1).T / 0.07
    return -0.5 * (logits.log_softmax(0) + logits.log_softmax(1)).diagonal().mean()


def squared_distances(a, b):
    return (a[:, None] - b[None]).square().sum(-1)


def squared_distances_gram(a, b):
    norms = a.square().sum(-1)[:, None] + b.square().sum(-1)
    return (norms - 2 * a @ b.T).clamp_min(0)


PAIRS = [
    dict(
        name="label_smoothing_split",
        correct=True,
        candidate=smoothed_loss_split,
        reference=smoothed_loss,
        why="The loss is a blend of the label term and the uniform term.",
        options=dict(shapes=[("m", "c")], arrays="torch", dims={"c": (2, 300)}),
    ),
    dict(
        name="label_smoothing_other_classes",
        correct=False,
        candidate=smoothed_loss_other_classes,
        reference=smoothed_loss,
        why="The smoothing mass is spread over the wrong classes only.",
        options=dict(shapes=[("m", "c")], arrays="torch", dims={"c": (2, 300)}),
    ),
    dict(
        name="chunked_head_loss",
        correct=True,
        candidate=head_loss_chunked,
        reference=head_loss,
        why="Chunk sums are divided by the number of real tokens.",
        options=dict(shapes=[("t", "d"), ("v", "d")], arrays="torch", dims={"v": (2, 256)}),
    ),
    dict(
        name="head_loss_counts_padding",
        correct=False,
        candidate=head_loss_counts_padding,
        reference=head_loss,
        why="Ignored tokens are counted in the denominator.",
        options=dict(shapes=[("t", "d"), ("v", "d")], arrays="torch", dims={"v": (2, 256)}),
    ),
    dict(
        name="bce_expanded",
        correct=True,
        candidate=binary_loss_expanded,
        reference=binary_loss,
        why="This is the standard stable form of the loss on logits.",
        options=dict(
            shapes=[("m", "n"), ("m", "n")], arrays="torch", tensors={"target": {"range": [0, 1]}}
        ),
    ),
    dict(
        name="bce_clamped_probabilities",
        correct=False,
        candidate=binary_loss_from_probabilities,
        reference=binary_loss,
        why="Clamped probabilities cap the loss at about 16.",
        options=dict(
            shapes=[("m", "n"), ("m", "n")], arrays="torch", tensors={"target": {"range": [0, 1]}}
        ),
    ),
    dict(
        name="huber_branchless",
        correct=True,
        candidate=huber_branchless,
        reference=huber,
        why="One product covers both branches.",
        options=dict(shapes=[("m", "n"), ("m", "n")], arrays="numpy"),
    ),
    dict(
        name="mse_mean_of_means",
        correct=False,
        candidate=squared_error_microbatched,
        reference=squared_error,
        why="A short last microbatch weighs as much as a full one.",
        options=dict(shapes=[("m", "n"), ("m", "n")], arrays="numpy"),
    ),
    dict(
        name="distillation_kl_div",
        correct=True,
        candidate=distillation_library,
        reference=distillation,
        why="The batchmean reduction sums classes and averages rows.",
        options=dict(shapes=[("m", "c"), ("m", "c")], arrays="torch"),
    ),
    dict(
        name="clip_loss_diagonal",
        correct=True,
        candidate=contrastive_diagonal,
        reference=contrastive,
        why="Both cross-entropies read the diagonal of a log-softmax.",
        options=dict(shapes=[("m", "d"), ("m", "d")], arrays="torch"),
    ),
    dict(
        name="distances_from_gram",
        correct=False,
        candidate=squared_distances_gram,
        reference=squared_distances,
        why="The expanded square cancels for points with a common offset.",
        options=dict(shapes=[("m", "d"), ("n", "d")], arrays="torch"),
    ),
]
