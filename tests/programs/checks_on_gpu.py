"""`kerncheck.check` on the virtual GPU. tests/python/virtual_check_test.py runs this under
--kerncheck."""

import functools
import re

import pytest
import torch
from launchers import Scale, scale, scale_in_place, sum_with_no_reset, total

import kerncheck

check = functools.partial(kerncheck.check, device="gpu", runs=60)
ROW = {"shapes": [("n",)], "dims": {"n": (1, 100)}}


def twice(x):
    return 2 * x


def finding(candidate, reference=twice, **options):
    with pytest.raises(kerncheck.CheckFailed) as caught:
        check(candidate, reference, **{"runs": 300} | options)
    report = caught.value.report
    assert report.verdict == "fail", report
    return report.details["findings"][0], report


def test_a_right_launcher_passes_with_its_gradient():
    report = check(
        lambda x: Scale.apply(x, ""), twice, shapes=[("m", "n")], strides="any", grad=True
    )
    assert report.details["device"] == "virtual" and "d_x" in report.text and "lines" in report.text


@pytest.mark.parametrize(
    "mistake, kind, smallest",
    [
        ("grid", "unwritten-output", 33),
        ("mask", "out-of-bounds", 1),
        ("stream", "race", 1),
        ("input", "write-to-input", 1),
    ],
)
def test_a_launchers_mistake_is_found_and_shrunk(mistake, kind, smallest):
    found, report = finding(lambda x: scale(x, mistake=mistake), **ROW)
    assert found["kind"] == kind and report.inputs["x"].shape == (smallest,), report
    assert "launchers.py:" in report.text


def test_a_missing_contiguous_is_found_from_examples_and_in_a_backward_pass():
    assert (
        "has strides"
        in finding(lambda x: scale(x, mistake="layout"), like=torch.ones(3, 5))[1].text
    )
    assert (
        "d_out has strides" in finding(lambda x: Scale.apply(x, "layout"), **ROW, grad=True)[1].text
    )


def test_every_configuration_is_tried_and_a_finding_names_its_own():
    assert "all 3 autotune configurations of sum_kernel" in check(total, torch.sum, **ROW).text
    found, _ = finding(lambda x: total(x, limit=64), torch.sum, **ROW)
    assert "BLOCK: 64" in found["host"]["configuration"] and found["signature"] == "wrong-value:out"
    with pytest.raises(kerncheck.Inconclusive, match="only 2 of the 3"):
        check(total, torch.sum, **ROW, runs=2)


def test_every_configuration_meets_a_large_size_early():
    sizes = {"shapes": [("n",)], "dims": {"n": (1, 2000)}, "runs": 24}
    found, _ = finding(lambda x: total(x, limit=64 if len(x) > 1990 else 1000), torch.sum, **sizes)
    assert "BLOCK: 64" in found["host"]["configuration"]


def test_a_kernel_whose_results_are_dropped_is_no_pass():
    with pytest.raises(kerncheck.Inconclusive, match="no result depends on the kernels"):
        check(lambda x: (scale(x), 2 * x)[1], twice, **ROW, runs=10)
    check(lambda x: scale(x, 1.0) * 2, twice, **ROW, runs=10)


def test_tritons_checks_of_a_descriptor_are_refusals():
    from triton.tools.tensor_descriptor import TensorDescriptor

    def launcher(x):
        TensorDescriptor.from_tensor(x, [16])
        return scale(x)

    assert "16-byte aligned" in check(launcher, twice, **ROW).text


def test_tuning_that_spoils_an_output_is_found():
    assert (
        finding(lambda x: total(x, sum_with_no_reset), torch.sum, **ROW)[0]["kind"] == "wrong-value"
    )


def test_a_workspace_from_empty_is_found():
    assert (
        finding(lambda x: total(x, workspace=torch.empty), torch.sum, **ROW)[0]["kind"]
        == "uninitialized-read"
    )


def test_a_refusal_narrows_the_search_and_is_listed():
    def picky(x, mistake=""):
        assert x.numel() % 16 == 0
        return scale(x, mistake=mistake)

    report = check(picky, twice, **ROW, runs=200)
    assert "assert x.numel() % 16 == 0" in report.text and report.details["cases"] > 50
    assert finding(lambda x: picky(x, "grid"), **ROW)[1].inputs["x"].shape == (48,)


def test_other_errors_are_crashes_and_refusing_all_is_no_pass():
    def late(x):
        y = scale(x)
        assert x.numel() < 5
        return y

    def never(x):
        raise ValueError("only f16")

    assert finding(late, **ROW)[0]["kind"] == "crash"
    assert (
        finding(lambda x: scale(x.view(-1)).view(x.shape), like=torch.ones(3, 5))[0]["kind"]
        == "crash"
    )
    with pytest.raises(kerncheck.Inconclusive, match="(?s)declare what it takes.*only f16"):
        check(never, twice, **ROW)


def test_a_function_with_no_kernel_says_so():
    with pytest.raises(kerncheck.Inconclusive, match="launched no kernel"):
        check(twice, twice, **ROW)


def test_keywords_tuples_and_results_in_place():
    def both(pair, *, factor):
        return (scale(pair[0], factor), None), scale(pair[1], factor)

    def plain(pair, *, factor):
        return (pair[0] * factor, None), pair[1] * factor

    report = check(both, plain, like=[(torch.ones(4, 6), torch.ones(6))], kwargs={"factor": 0.5})
    assert "n0=1.." in report.text and "n1=1.." in report.text
    check(scale_in_place, lambda x: x.mul_(2) is None or None, **ROW)
    assert (
        finding(scale_in_place, lambda x: x.mul_(3) is None or None, **ROW)[0]["kind"]
        == "wrong-value"
    )


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_a_module_keeps_the_size_of_its_weights(device):
    class Fast(torch.nn.Linear):
        def forward(self, x):
            return scale(super().forward(x), 1.0)

    plain, fast = torch.nn.Linear(6, 3, device=device), Fast(6, 3, device=device)
    fast.load_state_dict(plain.state_dict())
    assert re.search(r"tried  n0=1..\d+\n", check(fast, plain, like=torch.ones(4, 6), runs=20).text)
    assert fast.weight.device.type == device
