"""The manual's commands run in a real shell. The other guides are run beside what they describe."""

import pytest

from tests.support.guides import follow


@pytest.mark.parametrize("page", ["README.md", "docs/guides/captures.md", "docs/python.md"])
def test_the_commands_run(page, tmp_path):
    assert "The loss is systemic" in " ".join(follow(page, tmp_path).split())
