"""What each finding means, and what to do about it."""

from collections.abc import Callable

from lossprint.schema.summary import Summary
from lossprint.schema.summary.findings import Finding, Kind

WORDS: dict[Kind, Callable[[Finding, Summary], tuple[str, str]]] = {}
"""Each gives the finding's `text` and its `remedy`, of one sentence each."""


def put_into_words(summary: Summary) -> None:
    """Fill in every finding's sentences."""
    for finding in summary.findings:
        finding.text, finding.remedy = WORDS[finding.kind](finding, summary)
