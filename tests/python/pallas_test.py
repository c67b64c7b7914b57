"""The Pallas targets on JAX's real emitters. Compiling is slow, so most tests pin the layout."""

import re

import jax
import numpy as np
import pytest
from conftest import ROOT
from jax._src.pallas.mosaic import pipeline as tpu_emitter
from jax._src.pallas.mosaic_gpu import primitives as gpu_primitives
from jax.experimental.pallas import mosaic_gpu as plgpu

from kerncheck.pallas import call, gpu, remarks, tpu
from kerncheck.pallas.kernel import Layout

KERNELS = ROOT / "kernels/pallas"


def pin(cli, name, **keys):
    """Writes a shipped target as t.toml, with some of its keys replaced."""
    text = (KERNELS / f"{name}.toml").read_text()
    for key, value in keys.items():
        text, count = re.subn(rf"^{key} = .*$", f"{key} = {value}", text, flags=re.M)
        assert count == 1
    cli.write("t.toml", text)


def six_steps(steps=6):
    """Steps that make blocks of 1 to 6, and store them in the output's block step // 3."""
    block = np.ones((1, 8, 128), np.int32)
    zeros = np.zeros((2, 8, 128), np.int32)
    starts = np.zeros((1, 1, steps, 3), np.int32)
    starts[..., 0] = np.arange(steps) // 3
    return jax.device_put([zeros, zeros, block, zeros, zeros, 0 * block, *[starts] * 4])


def stored(outputs):
    """What each block of y, z and last holds."""
    assert all((output == output[:, :1, :1]).all() for output in outputs)
    return [output[:, 0, 0].tolist() for output in outputs]


@pytest.fixture
def patch(monkeypatch):
    """For changing an emitter. No kernel compiled on one side of that is used on the other."""
    jax.clear_caches()
    yield monkeypatch
    jax.clear_caches()


def test_pallas_call_stores_the_last_visit():
    assert stored(call.run(1, 0, 1, *six_steps())) == [[3, 6], [3, 6], [6]]


@pytest.mark.parametrize("specialized, kept", [(0, [1, 6]), (1, [1, 4])])
def test_a_gpu_emitter_stores_the_first_visit(specialized, kept):
    assert stored(gpu.run(1, 0, 1, specialized, 2, 1, 1, *six_steps())) == [kept, kept, [6]]


@pytest.mark.parametrize("specialized", [False, True])
def test_the_gpu_kernel_lowers_to_mosaic(specialized):
    tensors = six_steps()
    layout = Layout.of(tensors[2], tensors[6], squeezed=1, rank=3, static=0)
    plan = gpu.Plan(layout, specialized, stages=2, a_delay=1, b_delay=1)
    traced = gpu.lowered.trace(plan, layout.table(*tensors[6:]), *tensors[:6])
    text = traced.lower(lowering_platforms=("cuda",)).as_text()
    assert "mosaic_gpu" in text and "callback" not in text


def test_a_tpu_pipeline_with_no_prologue_deadlocks_and_the_next_one_runs(patch):
    patch.setattr(tpu_emitter.Scheduler, "initialize_step", lambda self, ref, *_, **__: ref)
    with pytest.raises(remarks.Deadlock, match="semaphore"):
        tpu.run(1, 0, 1, 2, 0, 0, *six_steps())
    patch.undo()
    assert stored(tpu.run(1, 0, 1, 1, 0, 0, *six_steps())) == [[3, 6], [3, 6], [6]]


def test_warpgroups_that_wait_for_each_other_or_for_one_that_has_ended_deadlock(patch):
    patch.setattr(gpu_primitives, "barrier_arrive", lambda barrier: None)
    for steps in (6, 1):
        with pytest.raises(remarks.Deadlock, match="barrier"):
            gpu.run(1, 0, 1, 1, 2, 0, 0, *six_steps(steps))


def test_an_emitter_that_refuses_the_long_delay_is_no_finding(patch):
    emit = plgpu.emit_pipeline

    def guarded(body, **options):
        if max(s.delay_release for s in options["in_specs"]) >= options["max_concurrent_steps"]:
            raise ValueError("max_concurrent_steps must be greater than all delay_release values")
        return emit(body, **options)

    patch.setattr(plgpu, "emit_pipeline", guarded)
    assert stored(gpu.run(1, 0, 1, 0, 2, 0, 2, *six_steps()))[0] == [1, 6]
    assert any("refused a delay_release" in note for note in remarks.take_notes())


def test_pallas_passes(cli):
    target = cli(0, "fuzz", "pallas", "--seed", "1", "--runs", "15", says="interpret=True")
    assert target["specialisations"] > 3 and "deviations" not in target


def test_pallas_tpu_passes(cli):
    pin(cli, "pallas-tpu", rank=2, static=0, squeezed=0, stages=3, lookahead=0, eager=0)
    assert "deviations" not in cli.fuzz(0, runs=25, says="not covered")


def test_pallas_tpu_finds_a_change_test_that_looks_at_one_coordinate(cli):
    cli.write(
        "faulty.py",
        """
        from jax._src.pallas.mosaic import pipeline
        from kerncheck.pallas.tpu import run

        pipeline._tuples_differ = lambda old, new: old[0] != new[0]
        """,
    )
    pinned = {"rank": 1, "static": 0, "squeezed": 1, "stages": 2, "lookahead": 0, "eager": 0}
    pin(cli, "pallas-tpu", **pinned, function='"faulty.py:run"')
    target = cli(1, "fuzz", "t.toml", "--seed", "1", "--runs", "100", "--fail-fast")
    assert target["findings"][0]["dims"]["g2"] == 2


def test_pallas_gpu_shows_the_deviation_and_finds_the_hang(cli):
    layout = {"rank": 1, "static": 0, "g2": [1, 8], "squeezed": 0, "specialized": 0}
    pin(cli, "pallas-gpu", **layout, stages=2, a_delay=0, b_delay="{ one_of = [1, 2] }")
    target = cli.fuzz(1, runs=30, says="wrapped to honour its predicate")
    assert [deviation["profile"] for deviation in target["deviations"]] == ["pallas-gpu"]
    (found,) = target["findings"]
    assert found["kind"] == "hang" and "waits on a barrier" in found["summary"]
    assert (found["dims"]["b_delay"], found["dims"]["g2"]) == (2, 3)


def test_a_users_kernel_passes_and_fails_without_its_mask(cli):
    source = (KERNELS / "own_kernel.py").read_text()
    pin(cli, "own_kernel")
    cli.write("own_kernel.py", source)
    cli.fuzz(0, runs=8)
    cli.write("own_kernel.py", source.replace("column < cols", "column <= cols"))
    assert cli.finding("wrong-value")["dims"] == {"rows": 1, "cols": 1}
