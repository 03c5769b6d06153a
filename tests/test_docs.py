import re

import pytest

from tests.support import ROOT
from yoloscope.cli.main import app

MANUAL = sorted((ROOT / "docs").glob("*.md"))
PAGES = [*MANUAL, *(ROOT / name for name in ("README.md", "CHANGELOG.md", "models/README.md", "assets/CREDITS.md"))]


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)


def links(page):
    """The file and the anchor of each link that stays in the repository."""
    found = re.findall(r"\]\((?!https?://)([^)#]*)#?([^)]*)\)", prose(page))
    return [((page.parent / path).resolve() if path else page, anchor) for path, anchor in found]


def anchors(page):
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_every_link_leads_to_a_file_and_a_heading(page):
    assert not [(to, anchor) for to, anchor in links(page) if not to.exists() or (anchor and anchor not in anchors(to))]


def test_the_readme_links_every_page():
    assert MANUAL
    assert not set(MANUAL) - {to for to, _ in links(ROOT / "README.md")}


def test_every_source_file_that_is_named_exists():
    named = {path for page in PAGES for path in re.findall(r"\b[\w/]+\.py\b", page.read_text(encoding="utf-8"))}
    files = [
        file.as_posix() for top in ("app", "benchmarks", "scripts", "tests") for file in (ROOT / top).rglob("*.py")
    ]
    assert named and not {path for path in named if not any(file.endswith(f"/{path}") for file in files)}


def test_every_picture_is_shown():
    assert not set((ROOT / "docs/images").iterdir()) - {to for page in PAGES for to, _ in links(page)}


def test_scripts_run_installs_the_packages_of_the_window_for_no_other_command():
    script = (ROOT / "scripts/run").read_text(encoding="utf-8")
    without_window = re.search(r"^ +(run \| .*)\) ;;", script, re.MULTILINE)[1].split(" | ")
    assert sorted(without_window) == sorted(app)
