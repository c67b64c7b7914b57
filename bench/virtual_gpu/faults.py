"""Thirty faults to plant, one at a time, in the packages of functions.py.

The set is model-labelled: a model wrote it without sight of kerncheck's code or verdicts. Each
fault replaces the one occurrence of `old` in `file`, a path below site-packages, with `new`.
"""

from typing import NamedTuple


class Fault(NamedTuple):
    name: str
    function: str  # A key of FUNCTIONS.
    file: str
    old: str
    new: str
    place: str  # "kernel" or "launcher".


FAULTS: list[Fault] = [
    Fault(
        "geglu-backward-loses-factor",
        "liger_kernel.liger_geglu",
        "liger_kernel/ops/geglu.py",
        "3 * 0.044715 * a_row * a_row",
        "0.044715 * a_row * a_row",
        "kernel",
    ),
    Fault(
        "softmax-no-max-shift",
        "liger_kernel.liger_softmax",
        "liger_kernel/ops/softmax.py",
        "e = tl.exp(x - m)",
        "e = tl.exp(x)",
        "kernel",
    ),
    Fault(
        "layer-norm-padding-in-variance",
        "liger_kernel.liger_layer_norm",
        "liger_kernel/ops/layer_norm.py",
        "tl.where(mask, X_centered, 0.0)",
        "X_centered",
        "kernel",
    ),
    Fault(
        "rms-norm-divides-by-block",
        "liger_kernel.liger_rms_norm",
        "liger_kernel/ops/rms_norm.py",
        "X_row * X_row, axis=0) / n_cols",
        "X_row * X_row, axis=0) / BLOCK_SIZE",
        "kernel",
    ),
    Fault(
        "cross-entropy-sum-not-rescaled",
        "liger_kernel.liger_cross_entropy",
        "liger_kernel/ops/cross_entropy.py",
        "d = d * scale + ",
        "d = d + ",
        "kernel",
    ),
    Fault(
        "kl-div-log-of-zero",
        "liger_kernel.liger_kl_div",
        "liger_kernel/ops/kl_div.py",
        "tl.maximum(y_true, eps)",
        "y_true",
        "kernel",
    ),
    Fault(
        "rope-backward-sign",
        "liger_kernel.liger_rope",
        "liger_kernel/ops/rope.py",
        "k_tile_2 * cos_row - k_tile_1",
        "k_tile_2 * cos_row + k_tile_1",
        "kernel",
    ),
    Fault(
        "relu-squared-store-unmasked",
        "liger_kernel.liger_relu_squared",
        "liger_kernel/ops/relu_squared.py",
        "y_row, mask=mask)",
        "y_row)",
        "kernel",
    ),
    Fault(
        "l2norm-wide-backward-loses-rstd",
        "fla.l2norm",
        "fla/modules/norm/l2norm.py",
        "tl.sum(b_dy * b_y) * b_y * b_rstd",
        "tl.sum(b_dy * b_y) * b_y",
        "kernel",
    ),
    Fault(
        "softmax-pads-with-zero",
        "fla.softmax_fwd",
        "fla/ops/utils/softmax.py",
        "other=-float('inf')",
        "other=0.",
        "kernel",
    ),
    Fault(
        "token-shift-backward-off-by-one",
        "fla.token_shift",
        "fla/modules/token_shift/ops.py",
        "o_next < T",
        "o_next <= T",
        "kernel",
    ),
    Fault(
        "mean-pooling-last-chunk-divisor",
        "fla.mean_pooling",
        "fla/ops/utils/pooling.py",
        "axis=0) / min(BT, T - i_t * BT)",
        "axis=0) / BT",
        "kernel",
    ),
    Fault(
        "rotary-sin-padded-stride",
        "fla.rotary_embedding",
        "fla/modules/rotary/ops.py",
        "sin + (o_cs[:, None] * R + o_r[",
        "sin + (o_cs[:, None] * (BD // 2) + o_r[",
        "kernel",
    ),
    Fault(
        "cross-entropy-misses-last-class",
        "fla.cross_entropy_loss",
        "fla/modules/fused_cross_entropy/ops.py",
        "b_target < tl.minimum(V, ",
        "b_target < tl.minimum(V - 1, ",
        "kernel",
    ),
    Fault(
        "rms-norm-squares-in-half",
        "flag_gems.rms_norm",
        "flag_gems/ops/rms_norm.py",
        "in_ptr + cols * x_stride_c, mask, other=0.0).to(cdtype)",
        "in_ptr + cols * x_stride_c, mask, other=0.0)",
        "kernel",
    ),
    Fault(
        "dot-partial-sums-in-half",
        "flag_gems.dot",
        "flag_gems/ops/dot.py",
        "partial_sum = tl.sum(x * y)",
        "partial_sum = tl.sum((x * y).to(tl.float16))",
        "kernel",
    ),
    Fault(
        "log-softmax-sum-not-rescaled",
        "flag_gems.log_softmax",
        "flag_gems/ops/log_softmax.py",
        "z * tl.exp(m - m_new) + ",
        "z + ",
        "kernel",
    ),
    Fault(
        "triu-drops-diagonal",
        "flag_gems.triu",
        "flag_gems/ops/triu.py",
        "row + diagonal <= cols",
        "row + diagonal < cols",
        "kernel",
    ),
    Fault(
        "argmax-pads-with-zero",
        "flag_gems.argmax",
        "flag_gems/ops/argmax.py",
        "inp_val = tl.load(inp_ptrs, mask=mask, other=min_value)",
        "inp_val = tl.load(inp_ptrs, mask=mask, other=0)",
        "kernel",
    ),
    Fault(
        "mv-step-ignores-stride",
        "flag_gems.mv",
        "flag_gems/ops/mv.py",
        "B_ptrs += BLOCK_M * stride_bm",
        "B_ptrs += BLOCK_M",
        "kernel",
    ),
    Fault(
        "swiglu-not-made-contiguous",
        "liger_kernel.liger_swiglu",
        "liger_kernel/ops/swiglu.py",
        "@ensure_contiguous\n    def forward(ctx, a, b,",
        "def forward(ctx, a, b,",
        "launcher",
    ),
    Fault(
        "group-norm-workspace-not-zeroed",
        "liger_kernel.liger_group_norm",
        "liger_kernel/ops/group_norm.py",
        "DW = torch.zeros(",
        "DW = torch.empty(",
        "launcher",
    ),
    Fault(
        "add-rms-norm-rows-rounded-down",
        "liger_kernel.liger_fused_add_rms_norm",
        "liger_kernel/ops/fused_add_rms_norm.py",
        "math.ceil(n_rows / sm_count)",
        "max(1, n_rows // sm_count)",
        "launcher",
    ),
    # The backward workspace has room for blocks of 512 columns or more.
    Fault(
        "dyt-config-outgrows-workspace",
        "liger_kernel.liger_dyt",
        "liger_kernel/ops/dyt.py",
        '],\n    key=["N"],\n    # DA',
        '] + [triton.Config({"BLOCK_N": 256})],\n    key=["N"],\n    # DA',
        "launcher",
    ),
    Fault(
        "tvd-mean-over-padded-size",
        "liger_kernel.liger_tvd",
        "liger_kernel/ops/tvd.py",
        "(n_non_ignore * V)",
        "(n_non_ignore * BLOCK_SIZE)",
        "launcher",
    ),
    Fault(
        "cumsum-grid-rounded-down",
        "fla.chunk_local_cumsum",
        "fla/ops/utils/cumsum.py",
        "grid = (NT * B * H,)",
        "grid = (max(1, T // BT) * B * H,)",
        "launcher",
    ),
    Fault(
        "swish-width-passed-as-stride",
        "fla.swish",
        "fla/modules/activations/ops.py",
        "swish_fwd_kernel[lambda meta: (triton.cdiv(T, meta['B']),)](\n"
        "        x=x,\n        y=y,\n        stride_x_row=stride_x_row",
        "swish_fwd_kernel[lambda meta: (triton.cdiv(T, meta['B']),)](\n"
        "        x=x,\n        y=y,\n        stride_x_row=D",
        "launcher",
    ),
    Fault(
        "mean-grid-rounded-down",
        "flag_gems.mean",
        "flag_gems/ops/mean.py",
        "triton.cdiv(M, block_size)",
        "M // block_size",
        "launcher",
    ),
    Fault(
        "sum-dim-not-made-contiguous",
        "flag_gems.sum_dim",
        "flag_gems/ops/sum.py",
        "inp = inp.contiguous()\n        K = ",
        "K = ",
        "launcher",
    ),
    Fault(
        "dequant-sizes-swapped",
        "torchao.fp8_blockwise_weight_dequant",
        "torchao/kernel/blockwise_quantization.py",
        "(x, s, y, M, N,",
        "(x, s, y, N, M,",
        "launcher",
    ),
]

# Sizes in the style of the packages' own tests: round ones and an odd one.
USUAL_SIZES: dict[str, list[dict[str, int]]] = {
    "liger_kernel.liger_geglu": [{"m": 64, "n": 512}, {"m": 32, "n": 1024}, {"m": 37, "n": 341}],
    "liger_kernel.liger_softmax": [{"m": 64, "n": 512}, {"m": 32, "n": 1024}, {"m": 37, "n": 341}],
    "liger_kernel.liger_layer_norm": [
        {"m": 64, "n": 512},
        {"m": 32, "n": 1024},
        {"m": 37, "n": 341},
    ],
    "liger_kernel.liger_rms_norm": [{"m": 64, "n": 512}, {"m": 32, "n": 1024}, {"m": 37, "n": 341}],
    "liger_kernel.liger_cross_entropy": [
        {"m": 2, "n": 32000},
        {"m": 8, "n": 4096},
        {"m": 3, "n": 423},
    ],
    "liger_kernel.liger_kl_div": [{"m": 64, "n": 512}, {"m": 32, "n": 1024}, {"m": 37, "n": 341}],
    "liger_kernel.liger_rope": [
        {"b": 1, "h": 8, "g": 8, "t": 64, "two": 2, "r": 32},
        {"b": 2, "h": 8, "g": 2, "t": 32, "two": 2, "r": 32},
        {"b": 3, "h": 5, "g": 3, "t": 23, "two": 2, "r": 46},
    ],
    "liger_kernel.liger_relu_squared": [
        {"m": 64, "n": 512},
        {"m": 32, "n": 1024},
        {"m": 37, "n": 341},
    ],
    "fla.l2norm": [{"m": 256, "n": 64}, {"m": 64, "n": 1024}, {"m": 63, "n": 60}],
    "fla.softmax_fwd": [{"m": 64, "n": 512}, {"m": 32, "n": 1024}, {"m": 37, "n": 341}],
    "fla.token_shift": [
        {"b": 2, "t": 128, "d": 128},
        {"b": 1, "t": 256, "d": 256},
        {"b": 3, "t": 63, "d": 100},
    ],
    "fla.mean_pooling": [
        {"b": 2, "t": 128, "h": 4, "d": 64},
        {"b": 1, "t": 256, "h": 2, "d": 128},
        {"b": 2, "t": 100, "h": 3, "d": 60},
    ],
    "fla.rotary_embedding": [
        {"b": 2, "t": 64, "h": 4, "two": 2, "r": 32},
        {"b": 1, "t": 128, "h": 4, "two": 2, "r": 64},
        {"b": 2, "t": 63, "h": 3, "two": 2, "r": 30},
    ],
    "fla.cross_entropy_loss": [{"m": 2, "n": 32000}, {"m": 8, "n": 4096}, {"m": 3, "n": 423}],
    "flag_gems.rms_norm": [{"m": 64, "n": 512}, {"m": 32, "n": 1024}, {"m": 37, "n": 341}],
    "flag_gems.dot": [{"n": 1024}, {"n": 16384}, {"n": 5333}],
    "flag_gems.log_softmax": [{"m": 64, "n": 512}, {"m": 32, "n": 1024}, {"m": 37, "n": 341}],
    "flag_gems.triu": [{"m": 64, "n": 512}, {"m": 32, "n": 1024}, {"m": 37, "n": 341}],
    "flag_gems.argmax": [{"m": 64, "n": 512}, {"m": 32, "n": 1024}, {"m": 37, "n": 341}],
    "flag_gems.mv": [{"m": 64, "n": 512}, {"m": 32, "n": 1024}, {"m": 37, "n": 341}],
    "liger_kernel.liger_swiglu": [{"m": 64, "n": 512}, {"m": 32, "n": 1024}, {"m": 37, "n": 341}],
    "liger_kernel.liger_group_norm": [
        {"b": 2, "g": 4, "c": 8, "n": 128},
        {"b": 4, "g": 1, "c": 4, "n": 512},
        {"b": 3, "g": 3, "c": 5, "n": 37},
    ],
    "liger_kernel.liger_fused_add_rms_norm": [
        {"m": 256, "n": 256},
        {"m": 32, "n": 1024},
        {"m": 37, "n": 341},
    ],
    "liger_kernel.liger_dyt": [
        {"m": 64, "n": 512, "one": 1},
        {"m": 32, "n": 1024, "one": 1},
        {"m": 37, "n": 341, "one": 1},
    ],
    "liger_kernel.liger_tvd": [{"m": 64, "n": 512}, {"m": 32, "n": 1024}, {"m": 37, "n": 341}],
    "fla.chunk_local_cumsum": [
        {"b": 2, "t": 256, "h": 4},
        {"b": 4, "t": 1024, "h": 8},
        {"b": 3, "t": 500, "h": 3},
    ],
    "fla.swish": [{"m": 64, "n": 512}, {"m": 32, "n": 1024}, {"m": 37, "n": 341}],
    "flag_gems.mean": [{"m": 64, "n": 512}, {"m": 32, "n": 1024}, {"m": 37, "n": 341}],
    "flag_gems.sum_dim": [{"m": 64, "n": 512}, {"m": 32, "n": 1024}, {"m": 37, "n": 341}],
    "torchao.fp8_blockwise_weight_dequant": [
        {"m": 256, "n": 256, "k": 4},
        {"m": 128, "n": 512, "k": 4},
        {"m": 200, "n": 300, "k": 4},
    ],
}
