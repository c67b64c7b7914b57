import json
import re
import shutil
from html.parser import HTMLParser
from xml.etree import ElementTree

import jsonschema
import pytest
from conftest import ROOT
from markdown_it import MarkdownIt
from scaling import contains, kernel, report


def closed(schema):
    """The schema allows further keys. Here each key that is written must be documented."""
    if not isinstance(schema, dict):
        return schema
    more = {"additionalProperties": False} if "properties" in schema else {}
    return {key: closed(value) for key, value in schema.items()} | more


SCHEMA = closed(json.loads((ROOT / "docs/report.schema.json").read_text()))


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), ""
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes |= set(attributes)

    def handle_data(self, data):
        self.text += data


def documents(cli):
    """Checks the JSON, and returns the page, the rendered summary and the JUnit tree."""
    out = cli.folder / "out"
    jsonschema.validate(report(out), SCHEMA)
    summary = MarkdownIt().enable("table").render((out / "summary.md").read_text())
    junit = ElementTree.parse(out / "junit.xml").getroot()
    for suite in [junit, *junit]:
        for count, tag in (("tests", "testcase"), ("failures", "failure"), ("errors", "error")):
            assert int(suite.get(count)) == len(suite.findall(".//" + tag))
    return Page((out / "index.html").read_text()), Page(summary), junit


def test_a_suite_has_its_matrix_findings_and_pictures(cli):
    files = [ROOT / "kernels" / name for name in ("faults/half_partials.toml", "axpy.toml")]
    target = cli(1, "conform", *files, "--device", "cpu")
    page, summary, junit = documents(cli)
    finding = target["findings"][0]
    assert finding["replay"] in page.text and finding["replay"] in summary.text
    assert junit.find(".//failure/..").get("name") == finding["signature"]
    assert junit[1].get("failures") == "0"
    for style in ("matrix", "histogram", "error-map", "source", "ran", "broken", "skipped"):
        assert ("class", style) in page.attributes
    assert not {value for name, value in page.attributes if name in ("src", "href")} - {
        "#t0",
        "#t1",
    }
    assert "allows only contiguous tensors" in page.text and "nvcc" in page.text
    suite = report(cli.folder / "out")["targets"][1]["suite"]
    assert suite["axpy/f32/dense/shifted/normal"]["meets"] in ("exact", "standard")
    assert "skipped" in suite["axpy/f32/vast/aligned/normal"]


def test_a_line_that_never_ran_is_shown(cli):
    source = (ROOT / "kernels/faults/add_bias.cu").read_text()
    cli.write("add_bias.cu", source)
    text = (ROOT / "kernels/faults/add_bias.toml").read_text()
    cli.write("t.toml", text.replace("[1, 4096]", "[1, 3]"))
    (lines,) = cli.fuzz(0, says="not add_bias.cu:5, add_bias.cu:6")["sources"].values()
    assert lines["not_run"] == [5, 6] and 8 in lines["ran"]
    assert ("class", "unrun") in documents(cli)[0].attributes


def test_a_lost_tag_has_its_path_drawn(cli):
    for name in ("propagator.py", "propagator.toml"):
        cli.write(name, (ROOT / "kernels/tags" / name).read_text().replace(" tile ", " "))
    found = cli.search(1, "propagator.toml", 500, "--fail-fast")["findings"][0]
    page = documents(cli)[0]
    assert {("class", "edge marked"), ("class", "node marked")} <= page.attributes
    assert found["path"] in page.text


def test_an_inconclusive_target_is_an_error_in_junit(cli):
    kernel(cli)
    cli.fuzz(3, runs=0)
    assert "no case was run" in documents(cli)[2].find(".//error").get("message")


MARKUP = "<script>alert(1)</script><img src=x onerror=a> ]]> &amp; \"' **b** [l](u) `c` |x|"


def test_markup_stays_text(cli):
    name = "<img src=x>'$(touch ran)` *a* |é"
    cli.write("k.py", f"def f(x):\n    raise ValueError({MARKUP!r} + '\\x1b[2J\\x00\\uffff')")
    cli.write(
        name + ".toml",
        """
        spec = "y = x"
        tensors = { x = { dtype = "f32", shape = [2] }, y = { dtype = "f32" } }
        python = { function = "k.py:f", arrays = "numpy" }
        """,
    )
    flags = ("--baseline", "known.toml", "--update-baseline", "--reason", MARKUP)
    for status, more in ((1, ()), (3, flags)):
        target = cli(status, "conform", name + ".toml", "--cases", "*/normal", *more)
        assert target["name"] == name and "\x1b" not in cli.output
        page, summary, junit = documents(cli)
        for document in (page, summary):
            assert MARKUP in document.text and name in document.text
            assert not document.tags & {"script", "img", "em"}
        assert "a" not in summary.tags
        assert junit[0].get("name") == name and MARKUP in "".join(junit.itertext())


@pytest.mark.parametrize(
    "saved", sorted((ROOT / "tests/python/reports").iterdir()), ids=lambda p: p.name
)
def test_a_report_of_an_earlier_release_opens_whole(cli, saved):
    old = report(saved)
    jsonschema.validate(old, SCHEMA)
    cli({"pass": 0, "fail": 1}[old["verdict"]], "report", saved)
    documents(cli)
    new = report(cli.folder / "out")["targets"][0]
    for key, value in old["targets"][0].items():
        assert contains(new[key], value), key


def test_merging_one_report_changes_nothing(cli):
    kernel(cli, "crash")
    before = cli(1, "conform", "t.toml")
    shutil.move(cli.folder / "out", cli.folder / "elsewhere")
    assert contains(cli(1, "report", "elsewhere/report.json"), before | {"merged": True})


@pytest.mark.parametrize(
    "change, cause",
    [
        (lambda text: text[:200], "not a readable report"),
        (lambda text: text.replace('"format": 1', '"format": 2'), "format 2"),
        (lambda text: re.sub(r'"cases": \d+', '"cases": 1e99', text), "not a whole number"),
        (lambda text: "[" * 100_000, "not a readable report"),
    ],
)
def test_a_damaged_report_is_named(cli, change, cause):
    kernel(cli)
    cli.fuzz(0, runs=20)
    file = cli.folder / "out/report.json"
    file.write_text(change(file.read_text()))
    cli(2, "report", "out", "--out", "merged", says=cause)
