"""Prints an analysis for a person to read."""

import shutil
import textwrap
from typing import TYPE_CHECKING

from lossprint.base.errors import warn
from lossprint.cli.common import print_table

if TYPE_CHECKING:
    from lossprint.schema.summary.hops import Hops
    from lossprint.workflows.path.results import Analysis

_MAX_NAMED = 8


def print_paragraphs(text: str) -> None:
    """Print text at a width that is easy to read."""
    width = min(shutil.get_terminal_size((100, 24)).columns, 100)
    for paragraph in text.split("\n\n"):
        print(textwrap.fill(paragraph, width, break_on_hyphens=False, break_long_words=False), end="\n\n")


def _print_hops(hops: "Hops") -> None:
    from lossprint.reports.text.diagnosis.hops import remark
    from lossprint.reports.text.numbers import show, show_estimate

    rows = [
        (
            hop.number,
            ", ".join(hop.addresses) or None,
            f"{hop.sent:,}",
            show_estimate(hop.loss_rate, "percent") if hop.addresses else None,
            hop.rtt_s and show(hop.rtt_s, "seconds"),
            remark(hops, hop),
        )
        for hop in hops.list
    ]
    print_table(("hop", "address", "probes", "unanswered", "round trip", ""), rows)
    print()


def print_analysis(analysis: "Analysis") -> None:
    """The answer that the report opens with, the model and further findings, and where the files are."""
    from lossprint.reports.text.path.afterword import afterword
    from lossprint.reports.text.path.clients import opening

    summary = analysis.sections
    for warning in (*summary.warnings, *(summary.bursts.cautions if summary.model.family else ())):
        warn(warning)
    if not opening(summary):  # That names the path itself, after speaking of them all.
        print(summary.path.name, end="\n\n")
    print_paragraphs("\n\n".join([analysis.answer, *afterword(summary)]))
    if summary.hops and summary.hops.verdict != "unprobed" and len(summary.hops.list) > 1:
        _print_hops(summary.hops)
    if analysis.folder:
        print(f"Report: {analysis.report}")
        if summary.model.family:
            print(f"Model:  {analysis.folder / 'model.json'}")
    else:
        print("For the report and the model, add --out DIR.")
    if others := summary.other_paths:
        where = f"in {analysis.folder / 'paths'}" if analysis.folder else "for --path or --out"
        more = f", and {len(others) - _MAX_NAMED} more" if len(others) > _MAX_NAMED else ""
        print(f"Other paths, {where}: {', '.join(other.name for other in others[:_MAX_NAMED])}{more}")
