"""Renders templates into self-contained pages. Every value is escaped unless it is marked as markup."""

from functools import cache
from typing import Any

import jinja2

from lossprint import __version__
from lossprint.reports.text.numbers import STYLES, counted, show, show_estimate, show_interval


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("lossprint.reports"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update({name: lambda value, name=name: show(value, name) for name in STYLES})
    environment.globals.update(
        version=__version__, show=show, show_interval=show_interval, show_estimate=show_estimate, counted=counted
    )
    return environment


def render_page(template: str, /, **context: Any) -> str:
    """Fill a template of `reports/templates`."""
    return _environment().get_template(template).render(**context)
