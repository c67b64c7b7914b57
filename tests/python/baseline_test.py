import shutil
import tomllib

import pytest
from conftest import ROOT
from scaling import kernel

SEARCH = ("fuzz", "t.toml", "--seed", "1", "--runs", "1000", "--baseline", "known.toml")


def statuses(target):
    return {finding["kind"]: finding["status"] for finding in target["findings"]}


def entries(cli):
    known = tomllib.loads((cli.folder / "known.toml").read_text()).get("known", [])
    return {entry["signature"]: entry["reason"] for entry in known}


def test_a_run_reports_new_known_and_fixed_and_fails_on_new_ones_only(cli):
    kernel(cli, "crash", "out-of-bounds")
    cli(2, *SEARCH, says="--update-baseline makes one")
    cli(0, *SEARCH, "--update-baseline", "--reason", 'a "later" fix', says="2 added, 0 removed")
    assert set(entries(cli).values()) == {'a "later" fix'}
    assert statuses(cli(0, *SEARCH, "--fail-fast")) == {"crash": "known", "out-of-bounds": "known"}

    kernel(cli, "crash", "write-to-input")
    for more in ([], ["--jobs", "2"]):
        target = cli(1, *SEARCH, *more, says="1 new, 1 known and 1 fixed")
        assert statuses(target) == {"crash": "known", "write-to-input": "new"}
        assert [entry["signature"] for entry in target["fixed"]] == ["out-of-bounds:y"]
    cli(1, "report", "out", says="1 new, 1 known and 1 fixed")

    file = cli.folder / "known.toml"
    file.write_text("# Ask before you add to this.\n" + file.read_text())
    cli(0, "report", "out", "--baseline", "known.toml", "--update-baseline", says="1 added, 1 rem")
    assert entries(cli) == {"crash": 'a "later" fix', "write-to-input:x": ""}
    assert file.read_text().startswith("# Ask before")
    assert len(list((cli.folder / "known.cases").iterdir())) == 2


def test_a_run_that_cannot_tell_calls_nothing_fixed(cli):
    kernel(cli, "crash")
    cli(0, *SEARCH, "--update-baseline")
    shutil.rmtree(cli.folder / "known.cases")
    kernel(cli)
    assert not cli(0, *SEARCH, "--update-baseline", says="json is missing")["fixed"]
    file = cli.folder / "known.toml"
    file.write_text(file.read_text().replace("case =", "# case ="))
    target = cli(0, *SEARCH, "--shard", "1/2", "--update-baseline", says="cannot tell")
    assert not target["fixed"] and list(entries(cli)) == ["crash"]


def test_graphs_that_happen_to_miss_an_entry_do_not_call_it_fixed(cli):
    cli.write("known.toml", "[[known]]\ntarget = 'propagator'\nsignature = 'tag-lost:tile'")
    flags = ("--baseline", "known.toml", "--update-baseline")
    found = cli.search(
        0, str(ROOT / "kernels/tags/propagator.toml"), 20, *flags, says="cannot tell"
    )
    assert not found["fixed"] and "tag-lost:tile" in (cli.folder / "known.toml").read_text()


def test_a_broken_limit_is_fixed_only_under_that_limit(cli):
    kernel(cli, before="if (n == 50) usleep(100000);")
    limit = ("--case-time", "0.03")
    cli(0, *SEARCH, *limit, "--fail-fast", "--update-baseline", says="1 added")
    assert not cli(0, *SEARCH[:5], "20", *SEARCH[6:])["fixed"]
    kernel(cli)
    assert cli(0, *SEARCH, *limit)["fixed"]


def test_a_signature_follows_its_line_and_covers_no_other(cli):
    source = (ROOT / "kernels/faults/add_bias.cu").read_text()
    cli.write("add_bias.cu", source)
    cli.write("t.toml", (ROOT / "kernels/faults/add_bias.toml").read_text())
    cli(0, *SEARCH, "--device", "cpu", "--update-baseline")
    # A second fault takes the line number that the first had.
    load = "    if (n == 64) *reinterpret_cast<float2*>(y + i) = {};\n"
    cli.write(
        "add_bias.cu", source.replace("    *reinterpret_cast", load + "    *reinterpret_cast")
    )
    found = cli(1, *SEARCH, "--device", "cpu")["findings"]
    assert {f["source"]["line"]: f["status"] for f in found} == {6: "new", 7: "known"}


def test_a_known_finding_says_how_much_it_hides(cli):
    kernel(cli, before="return;")
    cli(3, *SEARCH, "--update-baseline", says="no output was judged")
    cli(3, *SEARCH, says="1001 of 1001 cases ended at a known finding")


def test_a_baseline_as_typed_on_windows_works(cli):
    kernel(cli, "crash")
    text = "\ufeff[[known]]\r\ntarget = 't'\r\nsignature = 'crash'\r\nreason = 'déjà vu'"
    (cli.folder / "known.toml").write_text(text, newline="")
    cli(0, *SEARCH, says="déjà vu")
    kernel(cli, "out-of-bounds")
    cli(0, *SEARCH, "--update-baseline", says="1 added")
    cli(0, *SEARCH, says="0 new, 1 known")


@pytest.mark.parametrize(
    "text, cause",
    [
        ("format = 2", "known.toml:1"),
        ("[[known]]\ntarget = 't'", "signature"),
        ("[[known]]\ntarget = 't'\nsignature = 'crash'\nreson = ''", "known.toml:4"),
        ("known = " + "[" * 100_000, "nest"),
    ],
    ids=["format", "missing", "misspelt", "deep"],
)
def test_a_bad_baseline_is_named_and_left_alone(cli, text, cause):
    kernel(cli)
    cli.write("known.toml", text)
    cli(2, *SEARCH, "--update-baseline", says=cause)
    assert (cli.folder / "known.toml").read_text() == text
