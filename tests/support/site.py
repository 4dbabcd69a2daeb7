"""Pages that link to each other: crawling them, and going through them in Chromium."""

import html
import re
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import unquote, urldefrag, urljoin, urlsplit

_OF_AIRFLOWS_FRAME = "An iframe which has both allow-scripts and allow-same-origin"


def crawl(start, read):
    """The addresses that links lead to, and the dead ones. `read` gives a file's bytes, or None."""
    found, dead, waiting = {}, set(), [start]
    while waiting:
        address, fragment = urldefrag(link := waiting.pop())
        if address not in found:
            found[address] = content = read(address)
            if content and content.startswith(b"<!doctype html>"):
                markup = re.sub(rb"(?s)<script>.*?</script>", b"", content).decode()
                links = re.findall(r'<(?:a|script) (?:[^>]* )?(?:href|src)="([^"]*)"', markup)
                waiting += [urljoin(address, html.unescape(each)) for each in links if not each.startswith("data:")]
        is_anchor = fragment and "=" not in fragment
        if found[address] is None or (is_anchor and f'id="{fragment}"'.encode() not in found[address]):
            dead.add(link)
    return set(found), dead


def from_disk(address):
    file = Path(unquote(urlsplit(address).path))
    return file.read_bytes() if file.is_file() else None


@contextmanager
def browsing(browser, origin, ours="", **device):
    """A tab that fails on a request beyond `origin`, and on a console message from an address with `ours` in it."""
    complaints = []

    def refuse(route):
        complaints.append(route.request.url)
        route.abort()

    def hear(said):
        if ours in said.location["url"] and not said.text.startswith(_OF_AIRFLOWS_FRAME):
            complaints.append(said.text)

    with browser.new_context(**device) as context:
        context.route(re.compile(f"^(?!{re.escape(origin)})"), refuse)
        page = context.new_page()
        page.set_default_timeout(120_000)
        page.on("console", hear)
        page.on("pageerror", lambda error: complaints.append(error.stack or error.message))
        yield page
    assert not complaints, complaints


def fits(page):
    """Whether the page needs no scrolling sideways."""
    return page.evaluate("document.documentElement.scrollWidth <= document.documentElement.clientWidth")


def is_dark(page):
    return int(re.search(r"\d+", page.evaluate("getComputedStyle(document.body).backgroundColor"))[0]) < 64
