"""A log or table that was packed by itself into a zip or tar archive."""

import io
import tarfile
import zipfile
from pathlib import PurePath

from lossprint.analysis.inputs.source import MAX_BYTES, Source
from lossprint.base.errors import LossprintError

_ZIP, _OLD_WORKBOOK = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"


def is_archive(head: bytes) -> bool:
    """Workbooks are archives too."""
    return head.startswith((_ZIP, _OLD_WORKBOOK)) or (head[257:263] in (b"ustar\0", b"ustar ") and b"\0" in head[:257])


def only_file(source: Source) -> bytes:
    """The content of the archive's one file."""
    problem = f"{source.name} is a workbook or an archive, and not of one table or log. "
    refusal = LossprintError(problem + "Save the sheet as CSV, or unpack the archive and give its files.")
    try:
        if source.data.startswith(_ZIP):
            with zipfile.ZipFile(io.BytesIO(source.data)) as packed:
                (name,) = (each for each in packed.namelist() if not each.endswith("/") and _is_shown(each))
                data = packed.open(name).read(MAX_BYTES + 1)
        else:
            with tarfile.open(fileobj=io.BytesIO(source.data), mode="r:") as tar:
                (member,) = (each for each in tar if each.isfile() and _is_shown(each.name))
                data = (tar.extractfile(member) or io.BytesIO()).read(MAX_BYTES + 1)
    except Exception as error:  # Each format and each method of compression has errors of its own.
        raise refusal from error
    if len(data) > MAX_BYTES:
        raise refusal
    return data


def _is_shown(name: str) -> bool:
    """macOS packs a hidden file beside each of the user's."""
    return not PurePath(name).name.startswith(".")
