"""Embedding lookups, feature interactions and ranking losses."""

import jax
import jax.numpy as jnp
import numpy as np
import torch
import torch.nn.functional as F


def item_ids(table):
    return torch.randint(len(table), (40,), generator=torch.Generator().manual_seed(3))


def pooled_history(table):
    bags = table[item_ids(table)].split([3, 1, 17, 9, 10])
    return torch.stack([bag.mean(0) for bag in bags])


def pooled_history_embedding_bag(table):
    return F.embedding_bag(item_ids(table), table, torch.tensor([0, 3, 4, 21, 30]), mode="mean")


def lookup(table):
    return F.embedding(item_ids(table), table)


class Lookup(torch.autograd.Function):
    @staticmethod
    def forward(ctx, table, ids):
        ctx.save_for_backward(ids)
        ctx.rows = len(table)
        return table[ids]

    @staticmethod
    def backward(ctx, g):
        (ids,) = ctx.saved_tensors
        out = g.new_zeros(ctx.rows, g.shape[1])
        out[ids] += g
        return out, None


def lookup_backward_buffered_scatter(table):
    return Lookup.apply(table, item_ids(table))


def dot_interaction(fields):
    n = fields.shape[1]
    dots = [(fields[:, i] * fields[:, j]).sum(-1) for i in range(n) for j in range(i)]
    return torch.stack(dots, -1)


def dot_interaction_gram(fields):
    i, j = torch.tril_indices(fields.shape[1], fields.shape[1], -1)
    return torch.bmm(fields, fields.mT)[:, i, j]


def cross_layer(x0, x, w, b):
    return x0 * (x @ w.T + b) + x


class Cross(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x0, x, w, b):
        h = torch.addmm(b, x, w.T)
        ctx.save_for_backward(x0, x, w, h)
        return torch.addcmul(x, x0, h)

    @staticmethod
    def backward(ctx, g):
        x0, x, w, h = ctx.saved_tensors
        dh = g * x0
        return g * h, g + dh @ w, dh.T @ x, dh.sum(0)


def cross_layer_fused_backward(x0, x, w, b):
    return Cross.apply(x0, x, w, b)


def bpr_loss(pos, neg):
    return -jax.nn.log_sigmoid(pos[:, None] - neg).mean()


def bpr_loss_softplus(pos, neg):
    return jnp.logaddexp(neg - pos[:, None], 0).mean(-1).mean()


def click_loss(logit, label):
    return F.binary_cross_entropy_with_logits(logit, label, reduction="none")


def click_loss_through_probability(logit, label):
    return F.binary_cross_entropy(torch.sigmoid(logit).nan_to_num(), label, reduction="none")


def sampled_softmax(scores, frequency):
    return -(scores - frequency.log()).log_softmax(-1).diagonal()


def sampled_softmax_row_correction(scores, frequency):
    corrected = scores - frequency.log()[:, None]
    return F.cross_entropy(corrected, torch.arange(len(scores)), reduction="none")


def best_scores(scores):
    return scores.sort(-1, descending=True).values[:, :10]


def best_scores_two_stage(scores):
    local = [s.topk(min(10, s.shape[-1])).values for s in scores.split(48, -1)]
    return torch.cat(local, -1).topk(10).values


def best_scores_four_per_shard(scores):
    local = [s.topk(min(4, s.shape[-1])).values for s in scores.tensor_split(8, -1)]
    return torch.cat(local, -1).topk(10).values


def discounted_gain(relevance):
    total = np.zeros(len(relevance), relevance.dtype)
    for rank in range(min(10, relevance.shape[1])):
        total += relevance[:, rank] / float(np.log2(rank + 2))
    return total


def discounted_gain_dot(relevance):
    top = relevance[:, :10]
    return top @ (1 / np.log2(np.arange(top.shape[1]) + 2)).astype(top.dtype)


def cosine_scores(users, items):
    return F.normalize(users, dim=-1) @ F.normalize(items, dim=-1).T


def cosine_scores_no_floor(users, items):
    users = users / users.norm(dim=-1, keepdim=True)
    return users @ (items / items.norm(dim=-1, keepdim=True)).T


def propagate_graph(edges, x):
    scale = torch.diag(edges.sum(-1).rsqrt())
    return scale @ edges @ scale @ x


def propagate_graph_scaled_features(edges, x):
    scale = edges.sum(-1, keepdim=True).rsqrt()
    return scale * (edges @ (scale * x))


PAIRS = [
    dict(
        name="pooled_history_embedding_bag",
        correct=True,
        candidate=pooled_history_embedding_bag,
        reference=pooled_history,
        why="The offsets delimit the same five bags.",
        options=dict(shapes=[("n", "d")], grad=True, arrays="torch"),
    ),
    dict(
        name="lookup_backward_buffered_scatter",
        correct=False,
        candidate=lookup_backward_buffered_scatter,
        reference=lookup,
        why="Repeated ids overwrite each other's gradients.",
        options=dict(shapes=[("n", "d")], dims={"n": (1, 500)}, grad=True, arrays="torch"),
    ),
    dict(
        name="dot_interaction_gram",
        correct=True,
        candidate=dot_interaction_gram,
        reference=dot_interaction,
        why="The strict lower triangle of the Gram matrix holds the same dot products.",
        options=dict(shapes=[("b", "f", "d")], dims={"b": (1, 16), "f": (2, 10)}, arrays="torch"),
    ),
    dict(
        name="cross_layer_fused_backward",
        correct=True,
        candidate=cross_layer_fused_backward,
        reference=cross_layer,
        why="The backward covers both paths through x and all other inputs.",
        options=dict(
            shapes=[("n", "d"), ("n", "d"), ("d", "d"), ("d",)], grad=True, arrays="torch"
        ),
    ),
    dict(
        name="bpr_loss_softplus",
        correct=True,
        candidate=bpr_loss_softplus,
        reference=bpr_loss,
        why="Negative log-sigmoid is the softplus of the negated margin.",
        options=dict(shapes=[("b",), ("b", "k")], arrays="jax"),
    ),
    dict(
        name="click_loss_through_probability",
        correct=False,
        candidate=click_loss_through_probability,
        reference=click_loss,
        why="The sigmoid saturates before its logarithm is taken.",
        options=dict(shapes=[("b",), ("b",)], tensors={"label": {"range": [0, 1]}}, arrays="torch"),
    ),
    dict(
        name="sampled_softmax_row_correction",
        correct=False,
        candidate=sampled_softmax_row_correction,
        reference=sampled_softmax,
        why="The frequency correction runs along users, where it cancels.",
        options=dict(
            shapes=[("b", "b"), ("b",)],
            tensors={"frequency": {"range": [0.001, 1]}},
            arrays="torch",
        ),
    ),
    dict(
        name="best_scores_two_stage",
        correct=True,
        candidate=best_scores_two_stage,
        reference=best_scores,
        why="Every global top-ten score is in the top ten of its shard.",
        options=dict(
            shapes=[("b", "n")], dims={"b": (1, 8), "n": (10, 500)}, dtype="f16", arrays="torch"
        ),
    ),
    dict(
        name="best_scores_four_per_shard",
        correct=False,
        candidate=best_scores_four_per_shard,
        reference=best_scores,
        why="A shard holding five of the top ten scores loses one.",
        options=dict(shapes=[("b", "n")], dims={"b": (1, 8), "n": (10, 500)}, arrays="torch"),
    ),
    dict(
        name="discounted_gain_dot",
        correct=True,
        candidate=discounted_gain_dot,
        reference=discounted_gain,
        why="The rank discounts are applied as one dot product.",
        options=dict(shapes=[("b", "n")], arrays="numpy"),
    ),
    dict(
        name="cosine_scores_no_floor",
        correct=False,
        candidate=cosine_scores_no_floor,
        reference=cosine_scores,
        why="Without a floor on the norm, a zero embedding gives NaN.",
        options=dict(shapes=[("u", "d"), ("i", "d")], arrays="torch"),
    ),
    dict(
        name="propagate_graph_scaled_features",
        correct=True,
        candidate=propagate_graph_scaled_features,
        reference=propagate_graph,
        why="Diagonal products are replaced by row scalings.",
        options=dict(
            shapes=[("n", "n"), ("n", "d")], tensors={"edges": {"range": [0.05, 1]}}, arrays="torch"
        ),
    ),
]
