"""Names in a store, the folder that holds campaigns, on-demand measurements and studies."""

import hashlib
import os
import re
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

STORE_VARIABLE = "LOSSPRINT_STORE"

_PLAIN = re.compile(r"[a-z0-9]+([._-][a-z0-9]+)*")
_MAX_NAME = 60
_PAGES = ("index.html", "report.html")


def folder_name(text: str) -> str:
    """A name for `text` that is safe in a path, an address, a DAG id and a command, and that no other text gets.

    Lower-case names such as `node-1.example.org` stay as they are. Capitals count as unsafe, since some file systems
    ignore case.
    """
    if len(text) <= _MAX_NAME and _PLAIN.fullmatch(text):
        return text
    readable = "-".join(re.findall(r"[a-z0-9]+", text.lower()))[:_MAX_NAME].rstrip("-") or "x"
    return f"{readable}__{hashlib.sha256(text.encode(errors='surrogateescape')).hexdigest()[:10]}"


def stored_campaign(store: Path, name: str) -> Path:
    """The folder of a campaign in a store. A campaign's name is its file's, without the suffix."""
    return store / "campaigns" / folder_name(name)


def campaign_folder(file: Path) -> Path:
    """Where a campaign file's results go: into the user's store if there is one, and otherwise beside the file."""
    if store := os.environ.get(STORE_VARIABLE):
        return stored_campaign(Path(store).expanduser(), file.stem)
    return file.with_name(f"{file.stem}.results")


@dataclass(frozen=True)
class Page:
    """The front page of one campaign, measurement or study."""

    kind: str
    file: Path
    """Relative to the store."""
    written: datetime


def front_pages(store: Path) -> list[Page]:
    """The front page of everything in a store, newest first."""
    pages = []
    for folder in store.glob("*/*/"):
        files = [file for name in _PAGES for file in folder.glob(name)]
        for file in files[:1] or [file for name in _PAGES for file in folder.glob(f"*/{name}")]:
            written = datetime.fromtimestamp(file.stat().st_mtime, UTC)
            pages.append(Page(folder.parent.name, file.relative_to(store), written))
    return sorted(pages, key=lambda page: page.written, reverse=True)


def file_in(store: Path, name: str) -> Path | None:
    """The file with this relative name, unless it is missing, hidden, or outside the store once links are followed."""
    try:
        file = (store / name).resolve()
        hidden = any(part.startswith(".") for part in file.relative_to(store.resolve()).parts)
        return file if file.is_file() and not hidden else None
    except (OSError, RuntimeError, ValueError):  # A name too long, a loop of links, a null byte, or outside.
        return None
