"""The pages that only a server has, and what it adds to the stored ones."""

import re
from collections.abc import Sequence

from markupsafe import escape

from lossprint.reports.page import render_page, script, served_policy
from lossprint.schema.listing import Entry

_TITLE = "Loss reports"
_CHARSET = b'<meta charset="utf-8">'
_BRAND = re.compile(rb'class="brand">lossprint(</span>)?')


def render_list(entries: Sequence[Entry]) -> str:
    """The list of a store's campaigns, measurements and studies."""
    return render_page("store/list.html.j2", scripts=["tables.js"], title=_TITLE, entries=entries)


def render_missing(name: str, above: tuple[str, str] | None, *, home: str) -> str:
    """What stands in for a missing file. `above` has the name and the address of the nearest page."""
    return render_page("store/missing.html.j2", name=name, above=above, home=home)


def as_served(page: bytes, *, home: str | None) -> tuple[bytes, str]:
    """A page of any release with a way up to the list at `home`, and its policy. On disk it has no list above it."""
    if not home or _CHARSET not in page:
        return page, served_policy(page)
    menu, link = script("menu.js"), f' <a id="home" href="{escape(home)}">{_TITLE}</a>'.encode()
    # The page's own policy holds only for what follows it.
    served = page.replace(_CHARSET, _CHARSET + f"<script>{menu}</script>".encode(), 1)
    return _BRAND.sub(lambda brand: brand[0] + link, served, count=1), served_policy(page, [menu])
