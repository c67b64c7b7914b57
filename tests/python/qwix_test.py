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
    found = cli.search(1, "qwix", 400, "--python", python)
    assert not [name for name in found["by"] if "split" in name or "gather" in name]
    for signature in ("tag-lost:tile", "tag-untrue:concatenate:fixed_range"):
        assert len(found["by"][signature]["ops"]) <= 3
    assert found["tags"]["split"]["weight_name"]["verdict"] == "kept"
    assert found["tags"]["tile"]["weight_name"]["lost_at"] == ["tile"]
    script = cli.script_of(found["by"]["tag-untrue:concatenate:fixed_range"], python)
    assert (script(), script(release("qwix-0.1.5"))) == (1, 0)
