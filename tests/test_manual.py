"""The manual's Python runs, and its links lead somewhere."""

import re
from pathlib import Path

import pytest

from tests.support import needs_open3d

PAGES = [Path("README.md"), *sorted(Path("docs").rglob("*.md"))]
EXAMPLES = [
    pytest.param(code, id=page.name, marks=[needs_open3d] if "view=" in code else [])
    for page in PAGES
    for code in re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)
]


@pytest.mark.parametrize("code", EXAMPLES)
def test_an_example_runs_and_prints(code, built, capsys):
    exec(code.replace("data/builds/demo", str(built)), {})
    assert capsys.readouterr().out


@pytest.mark.parametrize("page", PAGES, ids=str)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\(([^)#:]+)#?([^):]*)\)", page.read_text()):
        assert (page.parent / target).exists()
        if anchor:
            assert f"# {anchor.replace('-', ' ')}\n" in (page.parent / target).read_text().lower()
