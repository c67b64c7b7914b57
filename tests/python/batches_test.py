"""Cases that reach a Python function in batches, which start after the first two hundred."""

import pytest

TARGET = """
spec = "y = 2 * x"
dims.n = [1, 8]
tensors.x = { dtype = "f32", shape = ["n"], range = [-9, 9] }
tensors.y = { dtype = "f32", shape = ["n"] }
python = { function = "k.py:double", arrays = "numpy" }
"""

# Once it has been called often, it goes wrong for good, in any process.
KERNEL = """
import os, pathlib, traceback
calls = 0
def double(x):
    global calls
    calls += 1
    if calls > 250 and any(frame.filename.endswith("/batches.py")
                           for frame in traceback.extract_stack()):
        pathlib.Path("broken").touch()
    if os.path.exists("broken") and len(x) == 5:
        {fault}
    return 2 * x
"""


@pytest.mark.parametrize("fault, kind", [("return 3 * x", "wrong-value"), ("os.abort()", "crash")])
def test_a_fault_within_a_batch_is_laid_to_its_own_case(cli, fault, kind):
    cli.write("t.toml", TARGET)
    cli.write("k.py", KERNEL.format(fault=fault))
    found = cli.finding(kind, says="n=5")
    assert "shrunk from" not in cli.output and not found.get("intermittent")


def test_a_batch_keeps_to_the_number_of_cases(cli):
    cli.write("t.toml", TARGET)
    cli.write("k.py", KERNEL.format(fault="pass"))
    assert cli.fuzz(0, runs=333)["cases"] == 333
    assert (cli.folder / "broken").exists()
