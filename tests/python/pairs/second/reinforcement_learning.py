"""Returns, advantages and policy and value losses."""

import math

import jax
import jax.numpy as jnp
import numpy as np
import torch
import torch.nn.functional as F


def gae(reward, value, last):
    out = []
    running, following = torch.zeros_like(last), last
    for t in reversed(range(len(reward))):
        alive = float(t % 23 != 22)
        delta = reward[t] + 0.99 * alive * following - value[t]
        running = delta + 0.99 * 0.95 * alive * running
        following = value[t]
        out.append(running)
    return torch.stack(out[::-1])


def td_errors(reward, value, last):
    alive = (torch.arange(len(reward)) % 23 != 22).to(reward.dtype)[:, None]
    return reward + 0.99 * alive * torch.cat([value[1:], last[None]]) - value, alive


def gae_doubling_scan(reward, value, last):
    out, alive = td_errors(reward, value, last)
    carry = 0.99 * 0.95 * alive
    step = 1
    while step < len(out):
        out = torch.cat([out[:-step] + carry[:-step] * out[step:], out[-step:]])
        carry = torch.cat([carry[:-step] * carry[step:], carry[-step:]])
        step *= 2
    return out


def gae_trace_crosses_episodes(reward, value, last):
    out, _ = td_errors(reward, value, last)
    for t in reversed(range(len(out) - 1)):
        out[t] += 0.99 * 0.95 * out[t + 1]
    return out


def discounted_returns(reward):
    out = reward.copy()
    for t in range(len(out) - 2, -1, -1):
        out[t] += 0.9 * out[t + 1]
    return out


def discounted_returns_rescaled_cumsum(reward):
    discount = (0.9 ** np.arange(len(reward))).astype(reward.dtype)
    return np.cumsum((reward * discount)[::-1])[::-1] / discount


def ppo_loss(log_ratio, advantage):
    ratio = log_ratio.exp()
    return -torch.minimum(ratio * advantage, ratio.clamp(0.8, 1.2) * advantage).mean()


def ppo_loss_one_sided_clamps(log_ratio, advantage):
    ratio = log_ratio.exp()
    kept = torch.where(advantage >= 0, ratio.clamp(max=1.2), ratio.clamp(min=0.8))
    return -(kept * advantage).mean()


def ppo_loss_clamped_log_ratio(log_ratio, advantage):
    clipped = log_ratio.clamp(-0.2, 0.2).exp()
    return torch.maximum(-advantage * log_ratio.exp(), -advantage * clipped).mean()


def entropy(logits):
    logp = jax.nn.log_softmax(logits)
    return -(jnp.exp(logp) * logp).sum(-1)


@jax.custom_vjp
def entropy_closed_form_backward(logits):
    return entropy(logits)


def entropy_forward(logits):
    logp = jax.nn.log_softmax(logits)
    h = -(jnp.exp(logp) * logp).sum(-1)
    return h, (logp, h)


def entropy_backward(saved, g):
    logp, h = saved
    return (-g[:, None] * jnp.exp(logp) * (logp + h[:, None]),)


entropy_closed_form_backward.defvjp(entropy_forward, entropy_backward)


def huber_td(q, target):
    return F.huber_loss(q, target, delta=2.0, reduction="none")


class Huber(torch.autograd.Function):
    @staticmethod
    def forward(ctx, error, bound):
        ctx.save_for_backward(error)
        ctx.bound = bound
        inner = error.abs().clamp(max=2.0)
        return inner * (error.abs() - 0.5 * inner)

    @staticmethod
    def backward(ctx, g):
        (error,) = ctx.saved_tensors
        return g * error.clamp(-ctx.bound, ctx.bound), None


def huber_td_clipped_backward(q, target):
    return Huber.apply(q - target, 2.0)


def huber_td_unit_clip_backward(q, target):
    return Huber.apply(q - target, 1.0)


def gaussian_log_prob(action, mean, log_std):
    policy = torch.distributions.Normal(mean, log_std.exp(), validate_args=False)
    return policy.log_prob(action).sum(-1)


def gaussian_log_prob_standardised(action, mean, log_std):
    z = (action - mean) * torch.exp(-log_std)
    constant = 0.5 * len(log_std) * math.log(2 * math.pi)
    return -0.5 * z.square().sum(-1) - log_std.sum() - constant


def soft_value(q):
    return 0.2 * jax.nn.logsumexp(q / 0.2, -1)


def soft_value_unshifted(q):
    return 0.2 * jnp.log(jnp.exp(q / 0.2).sum(-1))


def double_q_target(online, target, reward):
    return reward + 0.99 * target.gather(1, online.argmax(1, keepdim=True))[:, 0]


def double_q_target_indexed(online, target, reward):
    best = target[torch.arange(len(target)), online.argmax(-1)]
    return torch.add(reward, best, alpha=0.99)


def double_q_target_mask_sums_ties(online, target, reward):
    best = online == online.amax(1, keepdim=True)
    return reward + 0.99 * torch.where(best, target, 0).sum(1)


def dueling_head(value, advantage):
    a = advantage.float()
    return (value.float() + (a - a.mean(-1, keepdim=True))).to(value.dtype)


def dueling_head_accumulating_sum(value, advantage):
    total = advantage.sum(-1, keepdim=True, dtype=torch.float32)
    centred = torch.sub(advantage.float(), total / advantage.shape[-1])
    return centred.add_(value).to(value.dtype)


PAIRS = [
    dict(
        name="gae_doubling_scan",
        correct=True,
        candidate=gae_doubling_scan,
        reference=gae,
        why="The masked backward recurrence is evaluated by recursive doubling.",
        options=dict(
            shapes=[("t", "e"), ("t", "e"), ("e",)],
            dims={"t": (1, 128), "e": (1, 8)},
            arrays="torch",
        ),
    ),
    dict(
        name="gae_trace_crosses_episodes",
        correct=False,
        candidate=gae_trace_crosses_episodes,
        reference=gae,
        why="The trace is not reset when an episode ends.",
        options=dict(shapes=[("t", "e"), ("t", "e"), ("e",)], dims={"e": (1, 8)}, arrays="torch"),
    ),
    dict(
        name="discounted_returns_rescaled_cumsum",
        correct=False,
        candidate=discounted_returns_rescaled_cumsum,
        reference=discounted_returns,
        why="The discount underflows float32 after about a thousand steps.",
        options=dict(shapes=[("t",)], dims={"t": (1, 1500)}, arrays="numpy"),
    ),
    dict(
        name="ppo_loss_one_sided_clamps",
        correct=True,
        candidate=ppo_loss_one_sided_clamps,
        reference=ppo_loss,
        why="The sign of the advantage decides which side of the clip can bind.",
        options=dict(
            shapes=[("n",)] * 2,
            dims={"n": (1, 512)},
            tensors={"log_ratio": {"range": [-3, 3]}},
            arrays="torch",
        ),
    ),
    dict(
        name="ppo_loss_clamped_log_ratio",
        correct=False,
        candidate=ppo_loss_clamped_log_ratio,
        reference=ppo_loss,
        why="Clipping the log ratio gives bounds of 0.819 and 1.221.",
        options=dict(
            shapes=[("n",)] * 2,
            dims={"n": (1, 512)},
            tensors={"log_ratio": {"range": [-3, 3]}},
            arrays="torch",
        ),
    ),
    dict(
        name="entropy_closed_form_backward",
        correct=True,
        candidate=entropy_closed_form_backward,
        reference=entropy,
        why="The entropy gradient is minus p times the sum of log p and the entropy.",
        options=dict(shapes=[("b", "a")], arrays="jax", grad=True),
    ),
    dict(
        name="huber_td_clipped_backward",
        correct=True,
        candidate=huber_td_clipped_backward,
        reference=huber_td,
        why="The Huber gradient is the error clipped at delta.",
        options=dict(shapes=[("b",)] * 2, grad=True, arrays="torch"),
    ),
    dict(
        name="huber_td_unit_clip_backward",
        correct=False,
        candidate=huber_td_unit_clip_backward,
        reference=huber_td,
        why="The backward clips at one although delta is two.",
        options=dict(shapes=[("b",)] * 2, grad=True, arrays="torch"),
    ),
    dict(
        name="gaussian_log_prob_standardised",
        correct=True,
        candidate=gaussian_log_prob_standardised,
        reference=gaussian_log_prob,
        why="The terms that do not depend on the action are summed separately.",
        options=dict(
            shapes=[("b", "a"), ("b", "a"), ("a",)],
            tensors={"log_std": {"range": [-5, 2]}},
            arrays="torch",
        ),
    ),
    dict(
        name="soft_value_unshifted",
        correct=False,
        candidate=soft_value_unshifted,
        reference=soft_value,
        why="The unshifted exponential overflows for action values above 18.",
        options=dict(shapes=[("b", "a")], arrays="jax"),
    ),
    dict(
        name="double_q_target_indexed",
        correct=True,
        candidate=double_q_target_indexed,
        reference=double_q_target,
        why="Indexing picks the same action value as the gather.",
        options=dict(shapes=[("b", "a"), ("b", "a"), ("b",)], arrays="torch"),
    ),
    dict(
        name="double_q_target_mask_sums_ties",
        correct=False,
        candidate=double_q_target_mask_sums_ties,
        reference=double_q_target,
        why="Target values of tied best actions are added together.",
        options=dict(shapes=[("b", "a"), ("b", "a"), ("b",)], arrays="torch"),
    ),
    dict(
        name="dueling_head_accumulating_sum",
        correct=True,
        candidate=dueling_head_accumulating_sum,
        reference=dueling_head,
        why="The mean is a float32 sum over the action count, rounded once at the end.",
        options=dict(shapes=[("b", 1), ("b", "a")], dtype="f16", arrays="torch"),
    ),
]
