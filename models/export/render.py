"""Fills the templates of generated Tcl, C++, shell, Python and XML."""

import functools
import re
import shlex
from typing import Any

import jinja2

_UNSAFE_IN_COMMENTS = re.compile(r"[^\w .,:;/+=@%()'~-]|(?<=-)-|coding(?=[:=])")


def comment(text: object) -> str:
    """Text that stays inside a one-line comment in every language that we write.

    A comment ends or leaks at more than a line break: a backslash joins the next line in Tcl and C++, braces count
    inside Tcl's comments, `--` is illegal in XML's, and `coding:` sets the encoding of Python. All but a few plain
    characters therefore become `_`.
    """
    return _UNSAFE_IN_COMMENTS.sub("_", str(text))


def decimal(number: float, digits: int = 10) -> str:
    """A number with a leading digit and no exponent, which is the one form that every tool reads."""
    text = f"{number:.{digits}f}"
    return text.rstrip("0").removesuffix(".") if digits else text


@functools.cache
def _environment(package: str) -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(package),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(comment=comment, decimal=decimal, shell=shlex.quote)
    return environment


def render(template: str, *, package: str = "lossprint.models.export", **context: Any) -> str:
    """Fill a file of the package's `templates` folder. Nothing is escaped unasked: pass text through `comment`."""
    return _environment(package).get_template(template).render(**context)
