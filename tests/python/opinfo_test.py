"""A short form of bench.opinfo. It has a process of its own, since importing PyTorch's test
database changes global settings."""

import json
import subprocess
import sys

from conftest import ROOT

LAYERS = """adaptive_avg_pool1d avg_pool1d batch_norm conv1d conv_transpose1d cross_entropy elu
embedding gelu group_norm huber_loss interpolate.linear leaky_relu linear max_pool1d normalize
pad.reflect pixel_shuffle prelu softplus""".split()
SOUND = [*(f"nn.functional.{name}" for name in LAYERS), "addcdiv", "index_add", "lerp", "var"]


def test_ops_pass_against_themselves_and_the_survey_resumes(tmp_path):
    out = tmp_path / "ops.jsonl"
    earlier = {"op": "cos", "forward": {"verdict": "fail", "why": "as saved"}, "gradients": None}
    out.write_text(json.dumps(earlier) + "\n")
    command = [sys.executable, "-m", "bench.opinfo", *SOUND, "cos", "lgamma", "--out", out]
    printed = subprocess.check_output([*command, "--samples", "1"], cwd=ROOT, text=True)

    records = {r["op"]: r for r in map(json.loads, out.read_text().splitlines())}
    sound = {"verdict": "pass", "one_percent_off_fails": True}
    assert {name: (records[name]["forward"], records[name]["gradients"]) for name in SOUND} == (
        dict.fromkeys(SOUND, (sound, sound))
    )
    assert "torch's lgamma" in records["lgamma"]["forward"]["why"]
    assert "cos, forward: as saved" in printed
    assert (
        f"| forward | {len(SOUND)} | 1 | 0 | 0 | 0 | 1 | {len(SOUND)} of {len(SOUND)} |" in printed
    )
