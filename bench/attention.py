"""The memory that `kerncheck judge` takes for PyTorch's causal attention.

python -m bench.attention [--tokens N] [--memory SIZE] [--scale SHARE]. It fails above 1 GB.
"""

import argparse
import contextlib
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import torch

BINARY = Path(__file__).parents[1] / "build/release/bin/kerncheck"
TARGET = 'spec = "o = attention(q, k, v, causal=true)"\ndims.n = [1, 65536]\n' + "".join(
    f'tensors.{name} = {{ dtype = "f32", shape = [8, "n", 64] }}\n' for name in "qkvo"
)


def peak_bytes(pid: int) -> int:
    """The sum of the peaks of a process and all below it, which bounds their joint peak."""
    with contextlib.suppress(OSError, IndexError):
        status = Path(f"/proc/{pid}/status").read_text()
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
        own = int(status.split("VmHWM:")[1].split()[0]) * 1024
        return own + sum(peak_bytes(int(child)) for child in children)
    return 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tokens", type=int, default=8192)
    parser.add_argument("--memory", default="1G")
    parser.add_argument("--scale", type=float, default=1, help="a factor on the work")
    options = parser.parse_args()
    if options.scale < 1:
        print(f"left out: the memory that attention takes at {options.tokens} tokens", flush=True)
    options.tokens = max(round(options.tokens * options.scale**0.5), 1)  # The work is quadratic.
    torch.manual_seed(0)
    q, k, v = torch.randn(3, 1, 8, options.tokens, 64)
    o = torch.nn.functional.scaled_dot_product_attention(q, k, v, is_causal=True)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "attention.toml").write_text(TARGET)
        for name, tensor in zip("qkvo", (q, k, v, o), strict=True):
            np.save(Path(folder, name), tensor[0].numpy())
        files = [f"{name}={name}.npy" for name in "qkvo"]
        start, peak = time.monotonic(), 0
        judge = subprocess.Popen(
            [BINARY, "judge", "attention.toml", *files, "--memory", options.memory], cwd=folder
        )
        while judge.poll() is None:
            peak = max(peak, peak_bytes(judge.pid))
            time.sleep(0.05)
    logits = 8 * options.tokens**2 * 8
    seconds = time.monotonic() - start
    print(f"{peak / 1e6:.0f} MB, {peak / logits:.2f} of the logits in float64; {seconds:.0f} s")
    return judge.returncode or int(not 0 < peak < 1e9)


if __name__ == "__main__":
    sys.exit(main())
