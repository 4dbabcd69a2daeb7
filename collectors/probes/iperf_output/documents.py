"""Finds iperf3's JSON documents in text, and mends what keeps them from being JSON."""

import json
import re
from collections.abc import Iterator
from typing import Any

from lossprint.base.errors import LossprintError

Document = dict[str, Any]

# Looking for a document's first key, whichever that is, passes over banners, arrays and wrappers alike.
OPENING = re.compile(
    r'\{\s*"(?:(?:start|end|data|server_output_json)"\s*:\s*\{|intervals"\s*:\s*\['
    r'|(?:event|error|title|extra_data|data)"\s*:\s*")'
)
_NOT_A_NUMBER = re.compile(r'(?<=":)\s*[-+]?(?:nan(?:\(\w*\))?|inf(?:inity)?|1\.#\w+)(?=\s*[,}])', re.IGNORECASE)
_MAX_BROKEN = 100


def find_documents(text: str, name: str) -> tuple[list[Document], list[str]]:
    """Return one document a test, with `--json-stream` events gathered into the same form, and what was unreadable."""
    broken: list[str] = []
    tests: list[Document] = []
    streamed: Document | None = None
    for value in _values(_NOT_A_NUMBER.sub("null", text), name, broken):
        event = value.get("event")
        if isinstance(event, str):
            if streamed is None or event == "start" or (event == "error" and "error" in streamed):
                streamed = {"intervals": []}
                tests.append(streamed)
            if event == "interval":
                streamed["intervals"].append(value.get("data"))
            elif event != "intervals":
                streamed[event] = value.get("data")
        elif isinstance(value.get("start"), dict) or "iperf" in str(value.get("error")) or "intervals" in value:
            _add_whole(tests, value)
            streamed = None
    return tests, broken


def _add_whole(tests: list[Document], document: Document) -> None:
    """iperf3 may print one test twice: again when it is interrupted, or in full after its stream of events."""
    start = document.get("start")
    if tests and isinstance(start, dict) and start.get("cookie") and start == tests[-1].get("start"):
        tests[-1] |= {key: value for key, value in document.items() if value}
    else:
        tests.append(document)


def _values(text: str, name: str, broken: list[str]) -> Iterator[Document]:
    # Reading every number as a float also makes a counter of a thousand digits merely large.
    decoder = json.JSONDecoder(strict=False, parse_int=float)
    at = 0
    while opening := OPENING.search(text, at):
        try:
            value, at = decoder.raw_decode(text, opening.start())
        except RecursionError:
            raise LossprintError(f"{name} nests far deeper than iperf3's JSON. Check that it is iperf's.") from None
        except json.JSONDecodeError as error:
            broken.append(f"the JSON is cut or damaged at line {error.lineno}")
            if len(broken) > _MAX_BROKEN:
                raise LossprintError(f"In {name}, {broken[0]} and in many more places. Save it again.") from None
            # The next document may begin right where this one was cut, and have been taken for a part of it.
            restart = text.rfind("\n{", opening.end(), error.pos + 1)
            at = restart if restart >= 0 else max(error.pos - 1, opening.end())
        else:
            yield value
