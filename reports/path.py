"""The report on one path, drawn from its summary.json and plots.json alone."""

from collections.abc import Callable
from pathlib import Path

from matplotlib.figure import Figure

from lossprint.base.files import write_text
from lossprint.reports.figures import flows, gaps, timeline
from lossprint.reports.figures.style import Points, save_figure, styled, to_svg
from lossprint.reports.page import render_page
from lossprint.reports.text import replay
from lossprint.reports.text.afterword import two_burst_sizes
from lossprint.reports.text.diagnosis import hops, limit
from lossprint.reports.text.model import imitation
from lossprint.reports.text.network import variation
from lossprint.reports.text.throughput import control_name, setting_name
from lossprint.schema.summary import Summary

FIGURES: dict[str, Callable[[Summary, Points], Figure | None]] = {
    "course": timeline.overview,
    "losses-by-run": timeline.runs_raster,
    "loss-by-queue": flows.loss_by_queue,
    "throughput": flows.throughput,
    "cost-to-others": flows.taken,
    "gaps": gaps.all_gaps,
    "threshold": gaps.sensitivity,
    "gaps-within": gaps.within,
    "gaps-between": gaps.between,
    "burst-sizes": gaps.sizes,
    "losses-by-flow": timeline.flows_raster,
    "windows": timeline.windows,
    "flows-hit": flows.flows_hit,
    "chance-by-window": flows.chance_by_window,
}


FIGURE_FILES = [f"figures/{name}.{suffix}" for name in FIGURES for suffix in ("svg", "pdf")]


@styled
def write_report(summary: Summary, plots: Points, page: Path, *, figure_format: str | None = None) -> None:
    """Write the page and, given `svg` or `pdf`, each figure as a file under `figures/` beside it."""
    drawn = {}
    for name, draw in FIGURES.items():
        if figure := draw(summary, plots):
            drawn[name] = to_svg(figure)
            if figure_format:
                save_figure(figure, page.with_name("figures") / f"{name}.{figure_format}")
    used = {row.setting.congestion_control for row in summary.throughput.settings}
    controls = sorted(control_name(name) if name else "an unknown congestion control" for name in used)
    words = {"controls": controls, "control_name": control_name, "setting_name": setting_name, "style_of": replay.style}
    words |= {
        "up": plots.get("up", ()),
        "hop_remark": hops.remark,
        "hop_verdict": hops.verdict,
        "imitation": imitation,
        "limit_names": limit.NAMES,
        "streams_help": limit.streams_help(summary),
        "two_burst_sizes": two_burst_sizes(summary),
        "variation": variation(summary.path),
    }
    write_text(page, render_page("path.html.j2", **vars(summary), **words, figures=drawn, shown=plots["timeline"]))
