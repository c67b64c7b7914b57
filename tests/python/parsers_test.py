"""Runs the libFuzzer harnesses of tests/parsers, from seeds that the checkout's own files give."""

import math
import os
import re
import subprocess
import tomllib
from pathlib import Path

import pytest
from conftest import BINARY, ROOT, SCALE

from bench.hardware.form import Dialect
from bench.hardware.forms import candidates

PARSERS = ["ptx", "spec", "target", "finding"]
MAX_BYTES = 16384


def target_files():
    return sorted(ROOT.glob("kernels/**/*.toml")) + sorted(ROOT.glob("tests/kernels/*.toml"))


def ptx_seeds():
    """What nvcc makes of a few kernels, and a kernel for each opcode's first and last form."""
    for name in ("add_bias", "unsynchronised", "elementwise"):
        command = ["nvcc", "-ptx", "-lineinfo", "-o", "/dev/stdout", f"kernels/faults/{name}.cu"]
        yield subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True).stdout
    forms = candidates()
    for order in (forms, reversed(forms)):
        for form in {form.opcode: form for form in order}.values():
            yield Dialect("sm_90", "8.0").module([form])


def spec_seeds():
    yield from (tomllib.loads(path.read_text()).get("spec", "") for path in target_files())
    ops = subprocess.run([BINARY, "list", "ops"], capture_output=True, text=True, check=True)
    for name, parameters in re.findall(r"(\w+)\((.*)\)", ops.stdout):
        options = re.findall(r"(\w+)=", parameters)
        for inputs in ("x", "x, b", "x, i", "q, k, v"):
            yield f"y = {name}({inputs})"
            yield from (f"y = {name}({inputs}, {option}=[1, 0])" for option in options[:2])
        yield f"y = {name}(x, {', '.join(option + '=1' for option in options)})"


def seeds(parser):
    if parser == "target":
        return [path.read_text() for path in target_files()]
    if parser == "finding":
        files = sorted(ROOT.glob("corpus/**/*.json"))
        return [path.read_text() for path in files if path.stat().st_size <= MAX_BYTES]
    return list(ptx_seeds() if parser == "ptx" else spec_seeds())


def fuzz(program, parser, folder, *flags):
    texts = seeds(parser)
    assert len(texts) >= 10
    (folder / "seeds").mkdir(exist_ok=True)
    for number, text in enumerate(texts):
        (folder / "seeds" / str(number)).write_text(text)
    words = {word for text in texts for word in re.findall(r"[.%]?[a-z_][\w:]{2,20}", text)}
    words |= {"2147483648", "9223372036854775807", "-9223372036854775808", "1e308", "-1"}
    (folder / "words").write_text("".join(f'"{word}"\n' for word in sorted(words)))
    command = [program, parser, "seeds", "-dict=words", f"-max_len={MAX_BYTES}", "-timeout=20"]
    done = subprocess.run([*command, *flags], cwd=folder, capture_output=True)
    said = done.stderr.decode(errors="replace")
    assert done.returncode == 0, said[-6000:]
    print(parser, re.search(r"#\d+\s+DONE.*", said)[0])


@pytest.mark.parametrize("parser", PARSERS)
def test_a_short_seeded_run_finds_no_crash(parser, tmp_path):
    program = Path(BINARY).with_name("kerncheck_fuzz_parsers")
    fuzz(program, parser, tmp_path, "-seed=1", "-runs=10000")


@pytest.mark.nightly
@pytest.mark.scaled
@pytest.mark.parametrize("parser", PARSERS)
def test_ten_minutes_under_the_sanitizers_find_no_crash(parser):
    folder = ROOT / "build/parsers/work" / parser
    folder.mkdir(parents=True, exist_ok=True)
    program = ROOT / "build/parsers/bin/kerncheck_fuzz_parsers"
    seed, seconds = os.environ.get("SEED", 1), math.ceil(600 * SCALE)
    fuzz(program, parser, folder, f"-seed={seed}", f"-max_total_time={seconds}")
