"""The docs' examples run as they stand, each page's in order in one empty folder.

A `toml` or `csv` block that starts with a file's name is written to that file. In `sh` blocks the
`platewave` commands run, and `python` blocks share one namespace. What needs hardware, the reader's
own data or many minutes is fenced `console` or `py`, and is only parsed.
"""

import ast
import re
import shlex
from pathlib import Path

import pytest
import typer

import platewave as pw
from platewave.cli import app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page):
    return re.findall(r"^```(\w*)\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


def commands(block):
    lines = (shlex.split(line, comments=True) for line in block.replace("\\\n", "").splitlines())
    return [words[1:] for words in lines if words[:1] == ["platewave"]]


@each_page
def test_the_examples_run(page, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for kind, block in blocks(page):
        if kind in ("toml", "csv") and (name := re.match(r"# (\S+\.(?:toml|csv))\n", block)):
            Path(name[1]).write_text(block[name.end() :], "utf-8")
        elif kind == "python":
            exec(block, names)
        elif kind == "py":
            for node in ast.walk(ast.parse(block)):
                if isinstance(node, ast.Attribute) and getattr(node.value, "id", "") == "pw":
                    assert node.attr in pw.__all__
        elif kind == "sh":
            for words in commands(block):
                outcome = cli(*words)
                assert outcome.status == 0, outcome.err
        elif kind == "console":
            for name, *words in commands(block):
                typer.main.get_command(app).commands[name].make_context(name, words)


def anchors(page):
    titles = re.findall(r"^#+ (.+)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", title).lower().replace(" ", "-") for title in titles}


@each_page
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)", page.read_text("utf-8")):
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not anchor or anchor in anchors(target), f"{name}#{anchor}"


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text("utf-8")
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []
