"""One seed of the labelled set; scripts/nightly runs ten."""

import pytest

from bench.zoo import KERNELS
from bench.zoo.score import report_on


@pytest.mark.parametrize("kernel", KERNELS, ids=lambda kernel: kernel.name)
def test_verdict_matches_the_label(kernel):
    report = report_on(kernel, seed=0)
    assert report.verdict == ("fail" if kernel.fault else "pass"), report
    assert all(finding["kind"] == "wrong-value" for finding in report.details["findings"]), report
