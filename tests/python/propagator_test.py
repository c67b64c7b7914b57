import json
import runpy
import shutil

import pytest
from conftest import ROOT

EXAMPLE = ROOT / "kernels/tags"
MOVES = runpy.run_path(str(EXAMPLE / "propagator.py"))["MOVES"]

PRIMITIVES = {
    "jax": """
        broadcast_in_dim concatenate cond copy device_put dynamic_slice dynamic_update_slice
        gather optimization_barrier platform_index reshape rev scatter select_n slice split
        squeeze stack stop_gradient tile transpose unstack""",
    "torch": """
        _to_copy _unsafe_view alias alias_copy cat clone detach diagonal diagonal_copy embedding
        expand expand_copy flip gather index index_copy index_put index_select masked_fill
        narrow_copy permute permute_copy reflection_pad1d repeat replication_pad1d roll scatter
        select slice slice_copy split squeeze stack t take transpose unbind unfold unsqueeze
        unsqueeze_copy view view_copy where""",
}


def edited(cli, code, keys=""):
    """The example, with more code at its end."""
    shutil.copy(EXAMPLE / "propagator.py", cli.folder / "p.py")
    with open(cli.folder / "p.py", "a") as file:
        file.write("\n" + code)
    cli.write("t.toml", '[tags]\nfunction = "p.py:propagate"\n' + keys)


def test_the_example_passes_and_keeps_every_tag_across_every_op(cli):
    found = cli.search(0, str(EXAMPLE / "propagator.toml"), 3000)
    for op in MOVES:
        assert {found["tags"][op][tag]["verdict"] for tag in ("weight", "range")} == {"kept"}
    assert found["tags"]["pad"]["weight"]["verdict"] == "unspecified"
    assert found["refused"] == found["inconclusive"] == 0


def test_a_tag_is_kept_only_once_all_of_an_ops_systematic_graphs_have_run(cli):
    example = str(EXAMPLE / "propagator.toml")
    found = cli.search(0, example, 60, says="were refused or not reached")
    assert found["tags"]["gather"]["weight"]["verdict"] == "kept so far"


@pytest.mark.nightly
def test_shards_split_the_systematic_pass(cli):
    example = str(EXAMPLE / "propagator.toml")
    for shard in ("0/2", "1/2"):
        cli(0, "fuzz", example, "--runs", "1200", "--shard", shard, "--out", f"parts/{shard[0]}")
        assert "kept so far" in cli.output
    assert cli(0, "report", "parts")["tags"]["gather"]["weight"]["verdict"] == "kept"


def test_the_manual_shows_the_example():
    assert (EXAMPLE / "propagator.py").read_text() in (ROOT / "docs/graphs.md").read_text()


@pytest.mark.parametrize(
    "op",
    [pytest.param(op, marks=[pytest.mark.nightly] if i % 4 else []) for i, op in enumerate(MOVES)],
)
def test_an_op_missing_from_the_list_is_found(cli, op):
    edited(cli, f"MOVES.remove({op!r})")
    [finding] = cli.search(1, "t.toml", 3000, "--fail-fast")["findings"]
    assert finding["signature"] == f"tag-lost:{op}"
    assert finding["ops"][-1] == op and len(finding["ops"]) <= 2
    leaves = [shape for name, shape in finding["shapes"].items() if not name.startswith("t")]
    assert all(extent <= 2 for shape in leaves for extent in shape)


def test_one_hole_hides_no_other_and_each_script_follows_the_fix(cli):
    edited(cli, "MOVES.remove('reshape'); MOVES.remove('scatter')")
    found = cli.search(1, "t.toml", 1500)
    assert set(found["by"]) == {"tag-lost:reshape", "tag-lost:scatter"}
    assert "lost" in {cell["verdict"] for cell in found["tags"]["scatter"].values()}
    script = cli.script_of(found["by"]["tag-lost:reshape"])
    assert script() == 1
    edited(cli, "")
    assert script() == 0
    cli(0, "repro", "out/" + found["by"]["tag-lost:reshape"]["file"])


@pytest.mark.parametrize(
    "code, signatures",
    [
        ("MOVES += ['exp', 'tanh']", ["exp:range", "tanh:weight", "exp:quantized"]),
        (
            "propagate = lambda op, xs: xs[0] if op in MOVES else {}",
            ["concat:range", "stack:quantized"],
        ),
    ],
)
def test_an_untrue_tag_is_found(cli, code, signatures):
    edited(cli, code)
    found = cli.search(1, "t.toml", 2500)["by"]
    assert all(len(found[f"tag-untrue:{name}"]["ops"]) <= 3 for name in signatures)


@pytest.mark.parametrize(
    "arrays, op", [("jax", "rev"), pytest.param("torch", "flip", marks=pytest.mark.nightly)]
)
def test_a_framework_s_primitives_can_be_the_ops(cli, arrays, op):
    edited(cli, f"MOVES = {set(PRIMITIVES[arrays].split()) - {op}}", f'arrays = "{arrays}"')
    found = cli.search(1, "t.toml", 500)
    assert set(found["by"]) == {f"tag-lost:{op}"}
    assert cli.script_of(found["by"][f"tag-lost:{op}"])() == 1


def test_a_range_may_be_a_list_or_wider_but_not_narrower(cli):
    scaled = """
plain = propagate
def propagate(op, inputs):
    tags = plain(op, inputs)
    return tags | ({{"range": [{} * end for end in tags["range"]]}} if "range" in tags else {{}})
"""
    edited(cli, scaled.format(2))
    cli.search(0, "t.toml", 300)
    edited(cli, scaled.format(0.5))
    [finding] = cli.search(1, "t.toml", 300, "--fail-fast")["findings"]
    assert finding["kind"] == "tag-untrue" and "clipped" in finding["summary"]


def test_no_graph_is_no_pass(cli):
    edited(cli, "")
    cli.search(3, "t.toml", 0, says="no case was run")


@pytest.mark.parametrize(
    "code, keys, says",
    [
        ("propagate = lambda op, xs: None", "", "must return a dict of tags"),
        ("propagate = lambda op, xs: xs[9]", "", "raised IndexError"),
        ("del propagate", "", "has no function 'propagate'"),
        ("", "args = []", "unknown key"),
        ("", "[dims]", "unknown key"),
    ],
)
def test_a_mistake_is_named(cli, code, keys, says):
    edited(cli, code, keys)
    cli.search(2, "t.toml", 10, says=says)


@pytest.mark.parametrize(
    "change, says",
    [
        ({"op": "__import__('os')"}, "must be plain words"),
        ({"options": {"reps": "x')+1#"}}, "must be plain words"),
        ({"inputs": [7]}, "must come after its inputs"),
        ({"shape": [5]}, "its shape is"),
        ({"returned": False}, "returns nothing"),
    ],
)
def test_an_edited_graph_is_refused(cli, change, says):
    edited(cli, "MOVES.remove('tile')")
    path = cli.folder / "out" / cli.search(1, "t.toml", 3000, "--fail-fast")["findings"][0]["file"]
    saved = json.loads(path.read_text())
    saved["case"]["graph"]["steps"][-1] |= change
    path.write_text(json.dumps(saved))
    cli(2, "repro", str(path), says=says)
