"""The short form of the runs on kernels/triton in scripts/nightly."""

import os
import subprocess
import sys

from conftest import ROOT

# Liger's own launchers, in Triton's interpreter, which lacks libdevice's rsqrt.
WITHOUT_KERNCHECK = """
import torch, triton.language as tl, liger_kernel.ops.group_norm as liger
liger.rsqrt = lambda x: 1 / tl.sqrt(x)
x = torch.tensor([[[1000.0, 1000.1]]])
y = liger.group_norm_forward(x, 1, 1, torch.ones(1), torch.zeros(1), 1e-5)[0]
one, dy = torch.ones(1, 1, 1).half(), torch.full((1, 1, 1), 257.0).half()
db = liger.group_norm_backward(dy, one, one[0, 0], one[0, 0], one[0], one[0], 1, 1)[2]
print(y[0, 0, 1].item(), db.item())
"""


def fuzz(cli, status, name, runs, says=""):
    target = str(ROOT / f"kernels/triton/{name}.toml")
    return cli.search(status, target, runs, "--device", "cpu", "--fail-fast", says=says)


def test_an_attention_passes(cli):
    assert fuzz(cli, 0, "fla_attention", 30)["cases"] == 30


def test_ligers_group_norm_rounds_f16_gradients_to_bf16(cli):
    fuzz(cli, 1, "liger_group_norm_backward", 300, says="wrong-value: D")


def test_both_findings_in_ligers_group_norm_show_without_kerncheck():
    shown = subprocess.check_output(
        [sys.executable, "-c", WITHOUT_KERNCHECK], env=os.environ | {"TRITON_INTERPRET": "1"}
    )
    normalised, gradient = map(float, shown.split())
    # No value of a normalised pair can pass 1.
    assert normalised > 10
    assert gradient == 256
