"""Names as people type them: in any case, with or without `-`, `_` and spaces."""

import re
from collections.abc import Collection

from lossprint.base.errors import LossprintError


def _bare(name: object) -> str:
    return re.sub(r"[-_\s]", "", str(name)).lower()


def spelt(given: str, known: Collection[str]) -> str:
    """The known name that was meant, as `ns3` is by `NS-3`. Any other comes back as it was."""
    return next((name for name in known if _bare(name) == _bare(given)), given)


def one_of(what: str, given: str, known: Collection[str]) -> str:
    """The known name that was meant, or an error that lists them."""
    if (name := spelt(given, known)) not in known:
        raise LossprintError(f"There is no {what} {given!r}. Choose from {', '.join(known)}.")
    return name
