"""Renders templates into self-contained pages. Every value is escaped unless it is marked as markup."""

from functools import partial
from typing import Any

import jinja2

from lossprint import __version__
from lossprint.reports.text.numbers import STYLES, counted, show, show_estimate, show_interval

_ENVIRONMENT = jinja2.Environment(
    loader=jinja2.PackageLoader("lossprint.reports"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_ENVIRONMENT.filters.update({name: partial(show, style=name) for name in STYLES})
_ENVIRONMENT.globals.update(
    version=__version__, show=show, show_interval=show_interval, show_estimate=show_estimate, counted=counted
)


def render_page(template: str, /, **context: Any) -> str:
    """Fill a template of `reports/templates`."""
    return _ENVIRONMENT.get_template(template).render(**context)
