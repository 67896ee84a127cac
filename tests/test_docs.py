"""The manual's examples run, and its links lead somewhere.

A page's `python` blocks run in order, in one namespace and an empty folder. A block that cannot
run here is fenced as ```python no-run, and only has to compile.
"""

import re
from pathlib import Path
from urllib.parse import unquote, urlsplit

import matplotlib
import pytest
from markdown_it import MarkdownIt
from matplotlib import pyplot

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def tokens(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text(encoding="utf-8"))


def run_examples(page):
    namespace = {"__name__": "__main__"}
    for token in tokens(page):
        language, *marks = token.info.split() or [""]
        if token.type == "fence" and language == "python":
            # Blank lines make a traceback give the line on the page.
            code = compile("\n" * (token.map[0] + 1) + token.content, str(page), "exec")
            if "no-run" not in marks:
                exec(code, namespace)


def anchors(page):
    """As GitHub makes them from headings."""
    parsed = tokens(page)
    headings = (parsed[at + 1] for at, token in enumerate(parsed) if token.type == "heading_open")
    return {re.sub(r"[^\w\- ]", "", h.content.lower()).replace(" ", "-") for h in headings}


def broken_links(page):
    inline = (child for token in tokens(page) for child in token.children or ())
    for link in filter(None, (child.attrGet("href") or child.attrGet("src") for child in inline)):
        scheme, _, path, _, anchor = urlsplit(link)
        target = page.parent / unquote(path) if path else page
        if scheme:
            continue
        if not target.exists() or (
            anchor and target.suffix == ".md" and unquote(anchor) not in anchors(target)
        ):
            yield link


@each_page
@pytest.mark.filterwarnings("ignore::modelavg.DataWarning")
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    matplotlib.use("agg")
    try:
        run_examples(page)
    finally:
        pyplot.close("all")


@each_page
def test_relative_links_resolve(page):
    assert list(broken_links(page)) == []


def test_a_failing_example_and_a_dead_link_are_caught(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "# A `title`\n\n[a](#a-title) [b](#other) ![c](gone.png) [d](page.md)\n\n"
        "```python\nx = 0\n```\n\n```python no-run\nx = 1\n```\n\n```python\n1 / x\n```\n"
    )
    assert list(broken_links(page)) == ["#other", "gone.png"]
    with pytest.raises(ZeroDivisionError) as caught:
        run_examples(page)
    assert caught.traceback[-1].lineno + 1 == 14
