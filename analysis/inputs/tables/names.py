"""What a column's name says that it holds. `roles` checks that against its values."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from lossprint.analysis.inputs.tables.words import ADDRESS, ROLE_OF_NAME, SENSE_OF_WORD, UNIT_OF_WORD

FLAGS = ("lost", "loss", "arrived", "failed")
"""Each may hold a flag or a count. `loss` may also hold a share."""
SHARES = ("percent", "percent_arrived")
TELLING = ("time", "date", *FLAGS, *SHARES, "status", "rtt", "seq", "lost_seq")
"""A line that names one of these is a header."""

_MOST_WORDS = 6
# A name with words of several senses has the role of the first.
_PRECEDENCE = ("other", "cause", "rtt", "time", "detail", "seq", "lost", "loss", "failed", "status", "arrived", "sent")
_LABELS = re.compile(r"\{.*\}|\[.{4,}\]")


class Meaning(NamedTuple):
    """All that a name tells."""

    role: str | None
    unit: str | None
    subject: str
    """What remains of the name, which tells `rtt_gateway` from `rtt_dns`."""
    senses: frozenset[str]


def meaning_of(name: str) -> Meaning:
    """Names are read word by word, so that `PacketsLost`, `lost_pkts` and `Lost (packets)` are alike."""
    labels, address = _LABELS.search(name[:200]), re.search(rf"(?:{ADDRESS})\b", name[:200].replace("_", " "))
    words = words_in(_LABELS.sub("", name[:200]).replace("%", " percent "))
    senses = frozenset(SENSE_OF_WORD[word] for word in words if word in SENSE_OF_WORD)
    unit = next((UNIT_OF_WORD[word] for word in reversed(words) if word in UNIT_OF_WORD), None)
    plain = "".join(word for word in words if word not in UNIT_OF_WORD)
    role = ROLE_OF_NAME.get(plain) or (_role(words, senses, unit) if len(words) <= _MOST_WORDS else None)
    if role == "failed" and unit:  # How long the sender waits.
        role = "detail"
    rest = [] if plain in ROLE_OF_NAME else [w for w in words if w not in SENSE_OF_WORD and w not in UNIT_OF_WORD]
    subject = labels[0][1:-1] if labels else address[0] if address and rest else " ".join(rest)
    return Meaning(role, "s" if plain == "icmppingsec" else unit, subject, senses)


def _role(words: list[str], senses: frozenset[str], unit: str | None) -> str | None:
    role = next((sense for sense in _PRECEDENCE if sense in senses), None)
    if role in (None, "rtt", "time") and ("summary" in senses or ("min" in words and role != "time")):
        return "time" if words[0].startswith("minute") else "summary"
    if role == "seq" and senses & {"lost", "loss"}:
        return "lost_seq"
    if role in FLAGS and "not" in senses:
        role = "lost" if role == "arrived" else "arrived"
    if role in FLAGS and "share" in senses:
        return "percent_arrived" if role == "arrived" else "percent"
    if role is None and (words in (["seconds"], ["sec"]) or SENSE_OF_WORD.get("".join(words)) == "time"):
        return "time"
    if role in (None, "arrived") and (unit in ("ms", "us") or (role is None and "ping" in words)):
        return "rtt"
    return None if role == "other" or (role == "sent" and "share" in senses) else role


def find(names: Sequence[str], wanted: str) -> int | None:
    """The place of the column that an option names. A number counts columns from 1."""
    if wanted in names:
        return names.index(wanted)
    alike = (at for at, name in enumerate(names) if name and "".join(words_in(name)) == "".join(words_in(wanted)))
    return next(alike, next((at for at in range(len(names)) if str(at + 1) == wanted), None))


def listing(names: Sequence[str]) -> str:
    """Names as an error shows them."""
    return ", ".join(repr(name[:40]) for name in names[:12]) + (" and more" if len(names) > 12 else "")


def words_in(name: str) -> list[str]:
    """In lower case, split at marks and where a capital begins a word."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", name[:200]).lower())
