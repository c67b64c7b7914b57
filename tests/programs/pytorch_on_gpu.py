"""PyTorch and Triton as a project's own tests use them. tests/python/run_pytorch_test.py runs this
under --kerncheck, where the tests whose names start with test_wrong must fail, although nothing in
them raises."""

import contextlib

import pytest
import torch
import triton
import triton.language as tl
from launchers import scale, total

from kerncheck_guest import control


def test_training_matches_the_cpu():
    torch.manual_seed(0)
    model = torch.nn.Sequential(
        torch.nn.Conv1d(2, 4, 3), torch.nn.BatchNorm1d(4), torch.nn.LayerNorm(6), torch.nn.GELU()
    )
    x, start, losses = (
        torch.randn(5, 2, 8),
        {k: v.clone() for k, v in model.state_dict().items()},
        {},
    )
    for device in "cpu", "cuda":
        model.to(device).load_state_dict(start)
        optimizer = torch.optim.AdamW(model.parameters(), lr=0.1)
        for _ in range(2):
            optimizer.zero_grad()
            losses[device] = (
                model(x.to(device)).softmax(1).square().sum() + model[1].running_mean.sum()
            )
            losses[device].backward()
            optimizer.step()
    torch.testing.assert_close(losses["cuda"].cpu(), losses["cpu"], atol=0.02, rtol=0.02)


def test_autocast_random_numbers_and_devices_behave_as_on_a_gpu():
    torch.manual_seed(1)
    x = torch.randn(3, 3, device="cuda")
    assert not torch.equal(x, torch.randn(3, 3, device="cuda"))
    torch.manual_seed(1)
    assert torch.equal(x, torch.randn(3, 3, device="cuda"))
    with torch.autocast("cuda"):
        assert (x @ x).dtype == torch.float16 and (x @ x).softmax(0).dtype == torch.float32
    with pytest.raises(RuntimeError, match="same device"):
        x + torch.ones(3)


def half_undefined():
    x = torch.empty(8, device="cuda")
    x[:4] = 1
    return scale(x)


def test_undefined_elements_that_are_discarded_do_no_harm():
    y, first = half_undefined(), torch.arange(8, device="cuda") < 4
    assert (
        y[:4].sum()
        == torch.where(first, y, 0).sum()
        == y.masked_fill(~first, 0).clone().sum()
        == y[first].sum()
        == 8
    )
    assert y.view(2, 4).t().contiguous().sum(0)[0] == 8


def test_wrong_undefined_elements_reach_the_host_through_pytorchs_ops():
    (half_undefined().view(2, 4).t().contiguous().relu() * 0).sum().item()


def test_wrong_overrun_that_the_test_survives():
    with contextlib.suppress(Exception):
        scale(torch.ones(5, device="cuda"), mistake="mask")


def test_wrong_stream():
    scale(torch.ones(5, device="cuda"), mistake="stream").sum()


def test_a_side_stream_that_waits_is_right():
    x, side = torch.ones(5, device="cuda"), torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        y = scale(x)
    torch.cuda.current_stream().wait_stream(side)
    assert y.sum() == 10


def test_tuning_and_timing_cost_a_launch_each():
    x, before = torch.ones(50, device="cuda"), control.launches()
    assert total(x) == 50 and triton.testing.do_bench(lambda: scale(x)) > 0
    assert control.launches() - before == 3 + 1 + 1


@triton.jit
def scatter(y, places):
    i = tl.program_id(0)
    tl.store(y + tl.load(places + i), i)


def test_a_scatter_may_race():
    y = torch.zeros(2, dtype=torch.int32, device="cuda")
    scatter[(3,)](y, torch.tensor([1, 1, 0], device="cuda"))
    assert y[0] == 2 and y[1].item() in (0, 1)
