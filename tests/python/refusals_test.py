"""Input past the stated limits. Only the nightly form looks at the clock."""

import json
import time

import pytest
from conftest import ROOT
from scaling import TARGET, kernel

PTX = """.version 8.0
.target sm_80
.address_size 64
.visible .entry k(.param .u64 y) { %s ret; }"""
CUDA = """
spec = "y = x"
tensors = { x = { dtype = "f32", shape = [1] }, y = { dtype = "f32" } }
cuda = { source = "k.ptx", kernel = "k", grid = [1], block = [1], args = ["y"] }
"""
MANY = 400_000
FINDING = (ROOT / "corpus/axpy/misaligned-cb4540d6.json").read_text()


def with_spec(spec):
    return TARGET.replace("y = x * a", spec)


# The file, its text or its size in MiB, and a word of the refusal.
TOO_MUCH = {
    "large target": ("t.toml", 2, "limit of 1 MiB"),
    "deep array": ("t.toml", "a = " + "[" * MANY, "nest"),
    "deep table": ("t.toml", "a = " + "{a=" * (MANY // 4), "nest"),
    "deep key": ("t.toml", "a." * MANY + "a = 1", "1000 dots"),
    "deep header": ("t.toml", "[" + "a." * MANY + "a]", "1000 dots"),
    "deep spec": ("t.toml", with_spec("y = " + "(" * MANY + "x" + ")" * MANY), "512"),
    "long spec": ("t.toml", with_spec("".join(f"t{i} = x + x\\n" for i in range(50_000))), "1000"),
    "deep formula": ("t.toml", TARGET.replace("[1, 50]", '"' + "-" * MANY + '1"'), "512"),
    "large ptx": ("k.ptx", 300, "limit of 256 MiB"),
    "deep ptx": ("k.ptx", PTX % ("{" * MANY), "64 nested"),
    "large finding": ("f.json", 600, "limit of 512 MiB"),
    "deep finding": ("f.json", '{"format": 1, "case": ' + "[" * MANY, "nest"),
    "large report": ("report.json", 600, "limit of 512 MiB"),
    "call in a slice": ("t.toml", with_spec("y = x[:, None(a, a)]"), "t.toml:2"),
    "vast number": ("f.json", json.dumps(json.loads(FINDING) | {"format": 6.5e57}), "f.json"),
}


def refuse(cli, name):
    """Returns the seconds that it took."""
    file, contents, cause = TOO_MUCH[name]
    kernel(cli)
    if file == "k.ptx":
        cli.write("t.toml", CUDA)
    with open(cli.folder / file, "w") as stream:
        stream.write(contents) if isinstance(contents, str) else stream.truncate(contents << 20)
    command = {"f.json": ["repro", file], "report.json": ["report", "."]}
    start = time.monotonic()
    cli(2, *command.get(file, ["fuzz", "t.toml"]), says=cause)
    assert len(cli.output) < 2000
    return time.monotonic() - start


@pytest.mark.parametrize("name", TOO_MUCH)
def test_it_is_refused_with_its_cause(cli, name):
    refuse(cli, name)


@pytest.mark.nightly
def test_each_is_refused_within_a_second(cli):
    slowest = max(refuse(cli, name) for name in TOO_MUCH)
    print(f"the slowest refusal took {slowest:.2f} s")
    assert slowest < 1
