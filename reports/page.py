"""Renders templates into self-contained pages. Every value is escaped unless it is marked as markup."""

import base64
import hashlib
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from importlib.resources import files
from typing import Any
from urllib.parse import urlencode

import jinja2
from markupsafe import Markup, escape

from lossprint import __version__
from lossprint.base.estimate import plain
from lossprint.reports.figures.vega import CONFIG, library
from lossprint.reports.text.numbers import STYLES, counted, show, show_estimate, show_interval

Links = Sequence[tuple[str, str]]
"""The pages above a page, from the top down: each one's name and relative address."""

POLICY_BYTES = 2048
"""A page states its policy within so many bytes of its start."""


def _fragment(keys: Mapping[str, object]) -> str:
    """The end of an address that opens a timeline at a place. A file's name need not be UTF-8."""
    return "#" + urlencode(keys, errors="backslashreplace")


def _commands(sentence: str) -> Markup:
    """Sentences are written for a terminal, with commands between backticks."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", escape(sentence)))


_ENVIRONMENT = jinja2.Environment(
    loader=jinja2.PackageLoader("lossprint.reports"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_ENVIRONMENT.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
_ENVIRONMENT.filters.update(
    {name: partial(show, style=name) for name in STYLES}, plain=plain, fragment=_fragment, commands=_commands
)
_ENVIRONMENT.globals.update(
    version=__version__, show=show, show_interval=show_interval, show_estimate=show_estimate, counted=counted
)


def render_page(template: str, /, *, up: Links = (), scripts: Sequence[str] = (), **context: Any) -> str:
    """Fill a template of `reports/templates`. `scripts` names files of `reports/scripts`, the only code that may run.

    `charts.js` brings the plotting library with it.
    """
    code = [files("lossprint.reports").joinpath("scripts", name).read_text(encoding="utf-8") for name in scripts]
    if "charts.js" in scripts:
        code.insert(0, f"(() => {{{library()}\n}})();")  # Its short names would otherwise be global.
    policy = _policy(base64.b64encode(hashlib.sha256(text.encode()).digest()).decode() for text in code)
    return _ENVIRONMENT.get_template(template).render(**context, up=up, code=code, policy=policy, chart_config=CONFIG)


def served_policy(page: bytes = b"") -> str:
    """The Content-Security-Policy header for a page that starts so. Only the scripts that it names there may run."""
    stated = re.search(rb'<meta http-equiv="Content-Security-Policy" content="([^"]*)"', page[:POLICY_BYTES])
    return _policy(re.findall(r"sha256-([A-Za-z0-9+/]{43}=)", stated[1].decode("latin-1") if stated else ""))


def _policy(hashes: Iterable[str]) -> str:
    """Pages share an origin with Airflow's API, so they may load nothing and call nothing."""
    allowed = " ".join(f"'sha256-{digest}'" for digest in hashes) or "'none'"
    return (
        f"default-src 'none'; script-src {allowed}; style-src 'unsafe-inline'; img-src data:; "
        "base-uri 'none'; form-action 'none'"
    )
