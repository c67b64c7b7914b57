"""The parts of scripts/compare-release that need no second build."""

import json
import shutil

import pytest
from conftest import ROOT

from bench.releases.results import differences, results_in
from bench.releases.targets import bundled

SAVED = ROOT / "tests/python/saved/994bdf8/fuzz"


def test_every_bundled_target_is_compared_under_a_name_of_its_own():
    files = [*ROOT.glob("kernels/**/*.toml"), *ROOT.glob("tests/kernels/*.toml")]
    # Those need environments of their own, and have baselines that tell of any change.
    files = [file for file in files if not file.is_relative_to(ROOT / "kernels/packages")]
    names = [target.name for target in bundled(ROOT, [])]
    assert len(set(names)) == len(names) and {file.stem for file in files} <= set(names)
    assert [t.name for t in bundled(ROOT, ["jax", "kernels/tags/*"])] == ["propagator", "jax"]
    with pytest.raises(ValueError, match="no bundled target matches typo"):
        bundled(ROOT, ["jax", "typo"])


def test_another_case_or_count_differs_but_another_folder_or_time_does_not(tmp_path):
    shutil.copytree(SAVED, tmp_path, dirs_exist_ok=True)
    for file in tmp_path.rglob("*.json"):
        text = file.read_text().replace("/project", "/another/place")
        file.write_text(text.replace('"schedule": 1', '"schedule": 2'))
    report = json.loads((tmp_path / "report.json").read_text())
    report["targets"][0] |= {"cases": 7, "seconds": 99}
    (tmp_path / "report.json").write_text(json.dumps(report))
    assert list(differences(results_in(SAVED), results_in(tmp_path))) == [
        "racy/cases: 1 -> 7",
        "unfenced/findings/uninitialized-read:sums.cu:17/case/schedule: 1 -> 2",
    ]
