"""The code in the manual runs, and its links lead somewhere."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
TEXTS = {page: page.read_text("utf-8") for page in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])}
FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def script_of(page):
    """The Python blocks, each at its own line number. Indented ones are fragments, and are left out."""
    script = ""
    for block in FENCE.finditer(TEXTS[page]):
        if block[1] == "python":
            script += "\n" * (TEXTS[page].count("\n", 0, block.start(2)) - script.count("\n")) + block[2]
    return script


def links(page):
    prose = re.sub(r"`[^`]*`", "", FENCE.sub("", TEXTS[page]))
    return [link for link in re.findall(r"\]\(([^)\s]+)\)", prose) if "://" not in link]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", FENCE.sub("", TEXTS[page]), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def resolves(page, link):
    path, _, anchor = link.partition("#")
    target = Path(page.parent, path).resolve() if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("page", list(filter(script_of, TEXTS)), ids=lambda page: page.name)
def test_code_runs(page, tmp_path):
    # As a script of its own, since rewriting needs the source and process pools need `__main__`.
    script = tmp_path / "page.py"
    script.write_text(script_of(page), "utf-8")
    run = subprocess.run(
        [sys.executable, "-X", "utf8", script], cwd=tmp_path, capture_output=True, timeout=600
    )
    assert run.returncode == 0, run.stderr.decode()


@pytest.mark.parametrize("page", TEXTS, ids=lambda page: page.name)
def test_links_resolve(page):
    assert not [link for link in links(page) if not resolves(page, link)]


def test_the_readme_lists_every_page():
    assert {f"docs/{page.name}" for page in ROOT.glob("docs/*.md")} <= set(links(ROOT / "README.md"))
