import pytest
from conftest import release


def test_0_1_5_loses_tags_through_split_and_gather(cli):
    python = release("qwix-0.1.5")
    found = cli.search(1, "qwix", 200, "--python", python, says="qwix 0.1.5")["by"]
    for op in ("split", "gather"):
        finding = found[f"tag-lost:{op}"]
        assert len(finding["ops"]) <= 3 and "stays float" in finding["summary"]
    script = cli.script_of(found["tag-lost:split"], python)
    assert (script(), script(release("qwix-0.1.8"))) == (1, 0)


@pytest.mark.nightly
def test_0_1_8_loses_them_through_tile_and_keeps_an_untrue_range(cli):
    python = release("qwix-0.1.8")
    found = cli.search(1, "qwix", 1900, "--python", python)
    assert not {"tag-lost:split", "tag-lost:gather"} & set(found["by"])
    for signature in ("tag-lost:tile", "tag-untrue:concatenate:fixed_range"):
        assert len(found["by"][signature]["ops"]) <= 3
    assert found["tags"]["split"]["weight_name"]["verdict"] == "kept"
    assert found["tags"]["tile"]["weight_name"]["lost_at"] == ["tile"]
    script = cli.script_of(found["by"]["tag-untrue:concatenate:fixed_range"], python)
    assert (script(), script(release("qwix-0.1.5"))) == (1, 0)


@pytest.mark.nightly
def test_the_systematic_pass_reaches_a_bare_gather_with_a_fill(cli):
    found = cli.search(1, "qwix", 1900)
    assert "mode='fill'" in found["by"]["tag-untrue:gather:fixed_range"]["graph"][-1]
    assert found["tags"]["gather"]["fixed_range"]["verdict"] == "untrue"
    assert found["tags"]["transpose"]["fixed_range"]["verdict"] == "kept"
