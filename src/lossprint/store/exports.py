"""A path's exports in a campaign. Those that its new model lacks stay for as long as a page may link to them."""

import json
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

from lossprint.base.files import write_text
from lossprint.base.locks import locked_if_possible
from lossprint.store.results import files_below

EXPORTS = "exports"
_RETIRED = ".retired-exports.json"


def current_exports(folder: Path) -> dict[str, list[str]]:
    """The files of each target, as names within the path's folder."""
    retired = retired_exports(folder)
    found: dict[str, list[str]] = {}
    for name in _all(folder):
        if name not in retired:
            found.setdefault(name.split("/")[1], []).append(name)
    return found


def retired_exports(folder: Path) -> set[str]:
    """The files that are of an earlier model."""
    with suppress(OSError, ValueError, TypeError):
        return set(json.loads((folder / _RETIRED).read_bytes()))
    return set()


def retire_exports(folder: Path, new: Iterable[Path], *, others: bool) -> None:
    """Note that the `new` files are current, and with `others` that no other is. The caller holds the folder's lock."""
    _note(folder, set(_all(folder) if others else retired_exports(folder)) - {name.as_posix() for name in new})


def delete_retired(folder: Path, unlinked: Collection[str]) -> None:
    """Delete those of these files that are still retired."""
    with locked_if_possible(folder):
        retired = retired_exports(folder)
        for name in retired.intersection(unlinked, _all(folder)):
            (folder / name).unlink()
            with suppress(OSError):
                (folder / name).parent.rmdir()
        _note(folder, retired.difference(unlinked))


def _all(folder: Path) -> list[str]:
    return [f"{EXPORTS}/{name.as_posix()}" for name in files_below(folder / EXPORTS) if len(name.parts) > 1]


def _note(folder: Path, retired: set[str]) -> None:
    if retired:
        write_text(folder / _RETIRED, json.dumps(sorted(retired)))
    else:
        (folder / _RETIRED).unlink(missing_ok=True)
