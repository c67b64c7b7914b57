import numpy as np
import pytest

SOURCE = """
#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
_Float16 good(_Float16 x) { return exp(x); }
_Float16 off(_Float16 x) { return x == 3 ? 20.125 : exp(x); }
_Float16 dies(_Float16 x) { if (x == -7) abort(); return exp(x); }
_Float16 softsign(_Float16 x) { return x / (1 + fabs(x)); }
uint16_t negated(uint16_t x) { return x ^ 0x8000; }
"""


@pytest.fixture
def sweep(cli):
    cli.library(SOURCE)
    return lambda status, name, op="exp", dtype="f16", says="": cli(
        status, "sweep", f"k.so:{name}", "--op", op, "--dtype", dtype, says=says
    )


def test_max_ulp_is_that_of_the_worst_input(sweep):
    x = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    exact = np.exp(x[x < 11.09].astype(float))
    ulp = 2.0 ** (np.floor(np.log2(np.maximum(exact, 2.0**-14))) - 10)
    target = sweep(0, "good")
    assert target["cases"] == 1 << 16
    assert target["max_ulp"] == pytest.approx(
        np.max(np.abs(exact.astype(np.float16) - exact) / ulp)
    )


def test_one_bad_input_is_found_and_replays(cli, sweep):
    target = sweep(1, "off", says="x = 3")
    assert target["max_ulp"] == pytest.approx((20.125 - np.exp(3)) * 64)
    cli(1, "repro", "out/" + target["findings"][0]["file"], says="x = 3")
    assert sweep(1, "dies", says="x = -7")["findings"][0]["kind"] == "crash"


def test_any_expression_and_raw_bits(sweep):
    assert 0.49 < sweep(0, "softsign", "x / (1 + abs(x))")["max_ulp"] <= 0.5
    assert sweep(0, "negated", "neg", "bf16")["max_ulp"] == 0
    sweep(1, "negated", "abs", "bf16")


def test_bad_usage_is_named(sweep):
    sweep(2, "nothing", says="undefined symbol")
    sweep(2, "good", "epx", says="unknown op 'epx'")
    sweep(2, "good", dtype="f64", says="8 to 32 bits")


def test_the_result_does_not_depend_on_the_jobs(cli):
    cli.library(SOURCE)
    words = "sweep", "k.so:good", "--op", "exp", "--dtype", "f16", "--jobs"
    one, three = (cli(0, *words, jobs) for jobs in "13")
    assert (one["cases"], one["max_ulp"]) == (three["cases"], three["max_ulp"])
    cli(2, *words, "0", says="--jobs")
