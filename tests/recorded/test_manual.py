"""The manual's commands run, and its links lead somewhere. The other guides are run beside what they describe."""

import re

import pytest

from tests.support import ROOT
from tests.support.guides import follow

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


@pytest.mark.parametrize("page", ["README.md", "docs/guides/captures.md", "docs/python.md"])
def test_the_commands_run(page, tmp_path):
    assert "The loss is systemic" in " ".join(follow(page, tmp_path).split())


def test_links_lead_to_files():
    links = [(page, link) for page in PAGES for link in re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())]
    assert links
    assert [(page.name, link) for page, link in links if not (page.parent / link).exists()] == []
