"""The manual's commands run in a real shell. The other guides are run beside what they describe."""

import pytest

from tests.support.guides import follow


@pytest.mark.parametrize("page", ["README.md", "docs/guides/captures.md", "docs/python.md"])
def test_the_commands_run(page, tmp_path):
    assert "the cause is bursty loss, not from a queue" in " ".join(follow(page, tmp_path).split())


def test_the_formulas_page(tmp_path):
    printed = follow("docs/methods/formulas.md", tmp_path)
    assert "cuts one flow at a time: 33" in printed
    assert "0.571 0.429" in printed
