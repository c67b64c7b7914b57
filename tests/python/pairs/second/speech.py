"""Audio front ends, acoustic model layers and speech losses."""

import numpy as np
import torch
import torch.nn.functional as F


def preemphasis(x):
    return np.concatenate([x[:1], x[1:] - 0.97 * x[:-1]])


def preemphasis_convolved(x):
    return np.convolve(x, np.array([1, -0.97], dtype=x.dtype))[: len(x)]


def preemphasis_streaming_no_carry(x):
    return np.concatenate([preemphasis(x[i : i + 160]) for i in range(0, len(x), 160)])


def spectrogram(x):
    window = torch.hann_window(32, dtype=x.dtype)
    return torch.stft(x, 32, 8, window=window, center=False, return_complex=True).abs()


def spectrogram_from_frames(x):
    frames = x.unfold(-1, 32, 8) * torch.hann_window(32, dtype=x.dtype)
    return torch.fft.rfft(frames).abs().mT


def spectrogram_symmetric_window(x):
    frames = x.unfold(-1, 32, 8) * torch.from_numpy(np.hanning(32)).to(x.dtype)
    return torch.fft.rfft(frames).abs().mT


def log_mel(power, bank):
    return torch.log10((power @ bank).clamp_min(1e-5))


def log_mel_additive_floor(power, bank):
    return torch.log10(power @ bank + 1e-5)


def overlap_add(frames):
    count, size = frames.shape
    out = np.zeros((count - 1) * 4 + size, frames.dtype)
    for i in range(count):
        out[4 * i : 4 * i + size] += frames[i]
    return out


def overlap_add_scattered(frames):
    count, size = frames.shape
    out = np.zeros((count - 1) * 4 + size, frames.dtype)
    np.add.at(out, np.arange(size)[:, None] + 4 * np.arange(count), frames.T)
    return out


def causal_depthwise(x, w):
    return F.conv1d(F.pad(x, (w.shape[-1] - 1, 0)), w[:, None], groups=len(w))


def causal_depthwise_streaming(x, w):
    state = x.new_zeros(*x.shape[:2], w.shape[-1] - 1)
    out = []
    for chunk in x.split(10, -1):
        joined = torch.cat([state, chunk], -1)
        taps = joined.unfold(-1, w.shape[-1], 1).float()
        out.append((taps * w.float()[:, None]).sum(-1).to(x.dtype))
        state = joined[..., chunk.shape[-1] :]
    return torch.cat(out, -1)


def snake(x, alpha):
    return x + torch.sin(alpha * x).square() / alpha


class Snake(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, alpha):
        ctx.save_for_backward(x, alpha)
        return snake(x, alpha)

    @staticmethod
    def backward(ctx, g):
        x, alpha = ctx.saved_tensors
        wave = torch.sin(2 * alpha * x)
        return g * (1 + wave), (g * x * wave / alpha).sum(0)


def snake_fused_backward(x, alpha):
    return Snake.apply(x, alpha)


def ctc_library(logits):
    logp = logits.log_softmax(-1)[:, None]
    return F.ctc_loss(logp, torch.tensor([[1, 3, 3, 2]]), [len(logits)], [4], reduction="sum")


def ctc_recursion(logits, skips):
    logp = logits.log_softmax(-1)[:, [0, 1, 0, 3, 0, 3, 0, 2, 0]]
    blocked = torch.ones(9, dtype=torch.bool)
    blocked[skips] = False
    alpha = F.pad(logp[0, :2], (0, 7), value=-torch.inf)
    for frame in logp[1:]:
        padded = F.pad(alpha, (2, 0), value=-torch.inf)
        moves = torch.stack([alpha, padded[1:-1], padded[:-2].masked_fill(blocked, -torch.inf)])
        alpha = moves.logsumexp(0) + frame
    return -alpha[-2:].logsumexp(0)


def ctc_forward_recursion(logits):
    return ctc_recursion(logits, [3, 7])


def ctc_skips_between_repeats(logits):
    return ctc_recursion(logits, [3, 5, 7])


def statistics_pooling(x):
    return torch.cat([x.mean(0), (x.var(0) + 1e-5).sqrt()])


def statistics_pooling_population(x):
    centred = x - x.mean(0)
    return torch.cat([x.mean(0), (centred.square().mean(0) + 1e-5).sqrt()])


def mu_law(x):
    return np.sign(x) * np.log1p(255 * np.abs(x)) / float(np.log(256))


def mu_law_copysign(x):
    return np.copysign(np.log1p(np.abs(x) * 255) * 0.18033688011112042, x)


PAIRS = [
    dict(
        name="preemphasis_convolved",
        correct=True,
        candidate=preemphasis_convolved,
        reference=preemphasis,
        why="Pre-emphasis is a two-tap causal filter.",
        options=dict(shapes=[("n",)], dims={"n": (1, 800)}, arrays="numpy"),
    ),
    dict(
        name="preemphasis_streaming_no_carry",
        correct=False,
        candidate=preemphasis_streaming_no_carry,
        reference=preemphasis,
        why="The previous sample is lost at each 160-sample boundary.",
        options=dict(shapes=[("n",)], dims={"n": (1, 800)}, arrays="numpy"),
    ),
    dict(
        name="spectrogram_from_frames",
        correct=True,
        candidate=spectrogram_from_frames,
        reference=spectrogram,
        why="An uncentred STFT is the real FFT of windowed frames.",
        options=dict(shapes=[("b", "n")], dims={"b": (1, 4), "n": (32, 400)}, arrays="torch"),
    ),
    dict(
        name="spectrogram_symmetric_window",
        correct=False,
        candidate=spectrogram_symmetric_window,
        reference=spectrogram,
        why="The Hann window is symmetric rather than periodic.",
        options=dict(shapes=[("b", "n")], dims={"b": (1, 4), "n": (32, 400)}, arrays="torch"),
    ),
    dict(
        name="log_mel_additive_floor",
        correct=False,
        candidate=log_mel_additive_floor,
        reference=log_mel,
        why="The floor is added rather than clamped to, which shifts near-silent frames.",
        options=dict(
            shapes=[("t", "f"), ("f", "m")],
            tensors={"power": {"range": [0, 100]}, "bank": {"range": [0, 1]}},
            arrays="torch",
        ),
    ),
    dict(
        name="overlap_add_scattered",
        correct=True,
        candidate=overlap_add_scattered,
        reference=overlap_add,
        why="An unbuffered scatter adds the same samples in another order.",
        options=dict(shapes=[("t", "n")], arrays="numpy"),
    ),
    dict(
        name="causal_depthwise_streaming",
        correct=True,
        candidate=causal_depthwise_streaming,
        reference=causal_depthwise,
        why="The carried state holds exactly the left context of each chunk.",
        options=dict(
            shapes=[("b", "c", "t"), ("c", "k")],
            dims={"b": (1, 3), "c": (1, 16), "k": (1, 15)},
            dtype="bf16",
            arrays="torch",
        ),
    ),
    dict(
        name="snake_fused_backward",
        correct=False,
        candidate=snake_fused_backward,
        reference=snake,
        why="The gradient of alpha lacks the term from the leading reciprocal.",
        options=dict(
            shapes=[("t", "c"), ("c",)],
            grad=True,
            tensors={"alpha": {"range": [0.1, 4]}},
            arrays="torch",
        ),
    ),
    dict(
        name="ctc_forward_recursion",
        correct=True,
        candidate=ctc_forward_recursion,
        reference=ctc_library,
        why="This is the CTC forward recursion in log space.",
        options=dict(
            shapes=[("t", 5)],
            dims={"t": (5, 40)},
            tensors={"logits": {"range": [-30, 30]}},
            arrays="torch",
        ),
    ),
    dict(
        name="ctc_skips_between_repeats",
        correct=False,
        candidate=ctc_skips_between_repeats,
        reference=ctc_library,
        why="The blank between two equal labels may be skipped.",
        options=dict(
            shapes=[("t", 5)],
            dims={"t": (5, 40)},
            tensors={"logits": {"range": [-30, 30]}},
            arrays="torch",
        ),
    ),
    dict(
        name="statistics_pooling_population",
        correct=False,
        candidate=statistics_pooling_population,
        reference=statistics_pooling,
        why="The variance is divided by the frame count rather than one less.",
        options=dict(shapes=[("t", "c")], dims={"t": (200, 1500), "c": (1, 16)}, arrays="torch"),
    ),
    dict(
        name="mu_law_copysign",
        correct=True,
        candidate=mu_law_copysign,
        reference=mu_law,
        why="The sign is copied and the constant is the reciprocal of log 256.",
        options=dict(
            shapes=[("n",)],
            dims={"n": (1, 2000)},
            arrays="numpy",
            tensors={"x": {"range": [-1, 1]}},
        ),
    ),
]
