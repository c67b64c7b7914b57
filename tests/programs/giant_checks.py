"""Giant cases of launchers. tests/python/giant_test.py runs these on the virtual GPU."""

import pytest
import torch
import triton
import triton.language as tl
from launchers import double_rows

import kerncheck

SIZES = {"shapes": [("m", 1024)], "dims": {"m": (1, 3000000)}, "device": "gpu", "runs": 30}


def test_a_narrow_offset_is_found():
    with pytest.raises(kerncheck.CheckFailed, match=r"(?s)m=2097153.*is 2147483648"):
        kerncheck.check(lambda x: double_rows(x, False), lambda x: 2 * x, **SIZES)


def test_values_are_judged_through_two_launches():
    def twice(x):
        return double_rows(double_rows(x, True), True)

    assert kerncheck.check(twice, lambda x: 4 * x, **SIZES).details["giant"]["judged"] > 100
    with pytest.raises(kerncheck.CheckFailed, match="(?s)wrong-value.*m=2000001"):
        kerncheck.check(
            lambda x: double_rows(x, True) if len(x) > 2e6 else twice(x), lambda x: 4 * x, **SIZES
        )


def test_an_output_may_start_as_zeros():
    with pytest.raises(kerncheck.CheckFailed, match="m=2097153"):
        kerncheck.check(lambda x: double_rows(x, False, torch.zeros_like), lambda x: 2 * x, **SIZES)


def test_pytorchs_own_op_on_a_giant_tensor_is_named():
    report = kerncheck.check(lambda x: double_rows(x, True, torch.clone), lambda x: 2 * x, **SIZES)
    assert "would work through a giant tensor" in report.text


def test_a_later_launch_is_checked_on_memory_that_an_earlier_one_left_unfinished():
    def twice(x):
        return double_rows(double_rows(x, True, torch.zeros_like), False)

    with pytest.raises(kerncheck.CheckFailed, match="(?s)out-of-bounds.*m=2097153"):
        kerncheck.check(twice, lambda x: 4 * x, **SIZES)


def test_an_offset_that_wraps_twice_shrinks_to_its_first_wrap():
    sizes = SIZES | {"dims": {"m": (1, 8000000)}}
    with pytest.raises(kerncheck.CheckFailed, match="m=2097153"):
        kerncheck.check(lambda x: double_rows(x, False), lambda x: 2 * x, **sizes)


@triton.jit
def rows_on_y_kernel(y, x):
    at = tl.program_id(1).to(tl.int64) * 1024 + tl.arange(0, 1024)
    tl.store(y + at, 2 * tl.load(x + at))


def test_a_launch_that_triton_is_refused_is_no_refusal_by_the_launcher():
    def rows_on_y(x):
        rows_on_y_kernel[(1, len(x))](y := torch.empty_like(x), x)
        return y

    with pytest.raises(kerncheck.CheckFailed, match="(?s)invalid-launch.*rows_on_y.*m=65536"):
        kerncheck.check(rows_on_y, lambda x: 2 * x, **SIZES)


@triton.jit
def samples_kernel(y, x, stride):
    at = (tl.program_id(1) * stride).to(tl.int64) + tl.program_id(0).to(tl.int64) * 1024
    tl.store(y + at + tl.arange(0, 1024), 2 * tl.load(x + at + tl.arange(0, 1024)))


def test_the_start_of_the_last_sample_of_a_small_batch_passes_the_boundary():
    def by_samples(x):
        samples_kernel[(x.shape[1], len(x))](y := torch.empty_like(x), x, x.stride(0))
        return y

    sizes = {"shapes": [("b", "m", 1024)], "dims": {"b": (1, 3), "m": (1, 1200000)}}
    with pytest.raises(kerncheck.CheckFailed, match="b=3, m=1048576"):
        kerncheck.check(by_samples, lambda x: 2 * x, **SIZES | sizes)


@triton.autotune([triton.Config({"ROWS": 2**i}) for i in (*[5] * 20, 0)], [])
@triton.jit
def tuned_rows_kernel(y, x, ROWS: tl.constexpr):
    at = tl.program_id(1) * ROWS + tl.arange(0, ROWS)
    tl.store(y + at, 2 * tl.load(x + at))


def test_one_configuration_whose_grid_is_too_large_fails_every_case_of_that_size():
    def tuned(x):
        tuned_rows_kernel[lambda meta: (1, len(x) // meta["ROWS"])](y := torch.empty_like(x), x)
        return y

    with pytest.raises(kerncheck.CheckFailed, match="(?s)invalid-launch.*ROWS: 1,"):
        kerncheck.check(tuned, lambda x: 2 * x, shapes=[(65536,)], device="gpu", runs=1)
