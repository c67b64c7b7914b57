"""Runs the manual's examples. See docs/architecture.md for how they are written."""

import json
import os
import re
import shutil
import subprocess
import tomllib
from pathlib import Path

import jsonschema
import pytest
from conftest import BINARY, ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language=r"\w+"):
    return re.findall(rf"^```({language})\n(.*?)^```", page.read_text(), re.M | re.S)


def follow(session, folder):
    path = f"{Path(BINARY).parent}:{os.environ['PATH']}"
    for command, shown in re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", session, re.M):
        called = "scripts/kerncheck" if command.startswith("scripts/") else "kerncheck"
        done = subprocess.run(
            ["bash", "-c", command.removeprefix("scripts/")],
            cwd=folder,
            env=os.environ | {"PATH": path, "KERNCHECK_COMMAND": called},
            capture_output=True,
            text=True,
        )
        assert done.returncode == shown.startswith("FAIL"), command + done.stdout + done.stderr
        for line in shown.splitlines():
            pattern = ".*".join(map(re.escape, line.split("...")))
            assert re.search(f"^{pattern}$", done.stdout, re.M), f"{line}\n{done.stdout}"


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "console")], ids=lambda p: p.stem)
def test_sessions_go_as_shown(page, tmp_path):
    shutil.copytree(ROOT / "kernels", tmp_path / "kernels")
    for name in ("corpus", ".venv"):
        (tmp_path / name).symlink_to(ROOT / name)
    for language, text in blocks(page):
        if named := re.match(r"(?:#|//) (\w+\.\w+)\n", text):
            (tmp_path / named[1]).write_text(text)
        elif language == "console":
            follow(text, tmp_path)


def test_other_commands_have_their_flags():
    for page in PAGES:
        for _, text in blocks(page, "sh"):
            for command, rest in re.findall(r"kerncheck (\w+) ([^#'\n]*)", text):
                usage = subprocess.check_output([BINARY, command, "--help"], text=True)
                assert f"Usage: kerncheck {command}" in usage
                assert all(
                    flag + " " in usage
                    for flag in re.findall(r"--[\w-]+", rest.partition("-- ")[0])
                ), rest


def test_excerpts_are_valid_or_come_from_tested_files():
    consumer = "".join(path.read_text() for path in (ROOT / "tests/python/consumer").iterdir())
    schema = json.loads((ROOT / "docs/report.schema.json").read_text())
    for page in PAGES:
        for language, text in blocks(page):
            if language == "toml":
                assert tomllib.loads(text)
            elif language == "json":
                jsonschema.validate(json.loads(text), schema)
            elif language in ("cmake", "cpp"):
                assert all(line in consumer for line in text.splitlines())
    assert blocks(PAGES[0], "toml")[0][1] == (ROOT / "kernels/softmax.toml").read_text()


def test_links_lead_somewhere():
    for page in PAGES:
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / file if file else page
            assert target.exists(), (page.name, file)
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M) if anchor else [""]
            slugs = [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]
            assert anchor in slugs, (page.name, file, anchor)


def test_paths_in_the_repository_exist():
    folders = "api|bench|cli|cmake|core|corpus|fuzz|generators|kernels|oracle|ptx|python|reports"
    path = rf"(?<![\w./-])(?:{folders}|runs|scripts|targets|tests)/[\w./*-]*"
    named = {(page.name, found) for page in PAGES for found in re.findall(path, page.read_text())}
    assert ("README.md", "kernels/softmax.toml") in named
    # scripts/gpu-check makes corpus/hardware, on a machine with a GPU.
    missing = [
        (page, found)
        for page, found in sorted(named)
        if not found.startswith("corpus/hardware/") and not any(ROOT.glob(found.rstrip("./")))
    ]
    assert not missing
