"""A short form of `python -m bench.pairs`, which the nightly run has whole."""

from pathlib import Path

import pytest

from bench import pairs

NAMES = """
    swiglu_fused_bf16 softplus_split_by_sign softplus_overflows softmax_tiled softmax_zero_padding
    flash_stale_denominator swiglu_backward_missing_term layer_norm_detached_mean matmul_tiled
    split_k_drops_remainder layer_norm_one_pass ppo_loss_one_sided_clamps
    ppo_loss_clamped_log_ratio preemphasis_convolved
""".split()


@pytest.fixture(scope="module")
def by_name():
    folders = Path(__file__).with_name("pairs").glob("[a-z]*")
    return {pair["name"]: pair for folder in sorted(folders) for pair in pairs.pairs_in(folder)}


@pytest.mark.parametrize("name", NAMES)
def test_the_verdict_agrees_with_the_label(by_name, name):
    report = pairs.report_on(by_name[name])
    assert pairs.is_right(by_name[name], report), report


def test_a_wrong_label_counts_against_kerncheck(by_name):
    mislabelled = by_name["softplus_overflows"] | {"correct": True}
    assert not pairs.is_right(mislabelled, pairs.report_on(mislabelled))
