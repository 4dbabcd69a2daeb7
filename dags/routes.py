"""Serves the store to users who are logged in to Airflow.

Airflow leaves a plugin's routes open, and a `StaticFiles` mount would bypass the guard below, so files are served by
an ordinary route.
"""

import os
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote, urlencode

from airflow.api_fastapi.app import API_ROOT_PATH
from airflow.api_fastapi.core_api.security import requires_authenticated
from fastapi import Depends, FastAPI, HTTPException, Request, Response
from fastapi.exception_handlers import http_exception_handler
from fastapi.responses import FileResponse, HTMLResponse, RedirectResponse

from lossprint.dags.settings import URL_PREFIX, store
from lossprint.reports.page import LIBRARY_FILE, served_policy
from lossprint.reports.store import as_served, render_list, render_missing
from lossprint.store.layout import file_in, page_above
from lossprint.store.listing import entries

_HOME = f"{API_ROOT_PATH.rstrip('/')}{URL_PREFIX}/"
_HEADERS = {
    "Content-Security-Policy": served_policy(),
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "private, no-cache",
}
_READ_WHOLE_BYTES = 20_000_000

app = FastAPI(dependencies=[Depends(requires_authenticated())], openapi_url=None)


@app.exception_handler(401)
@app.exception_handler(403)
async def to_login(request: Request, error: HTTPException) -> Response:
    """Send a person to the login, which sends them back. A program gets the refusal."""
    if not _is_browser(request):
        return await http_exception_handler(request, error)
    back = _address(request.path_params.get("name", ""))
    return RedirectResponse(f"{API_ROOT_PATH}api/v2/auth/login?{urlencode({'next': back})}", headers=_HEADERS)


@app.get("/")
def contents() -> Response:
    """The list of campaigns, measurements and studies."""
    return _page(render_list(entries(store())).encode(errors="backslashreplace"), below=False)


@app.get("/{name:path}")
def stored_file(name: str, request: Request) -> Response:
    """A page to read, or any other file to download. A program gets a page byte for byte."""
    if file := file_in(store(), name):
        with suppress(FileNotFoundError):
            return _page(file.read_bytes(), below=_is_browser(request)) if file.suffix == ".html" else _file(file)
    above = page_above(store(), name)
    if above and above.parent == Path(name):
        return RedirectResponse(_address(above), headers=_HEADERS)
    page = render_missing(name, (above.parent.as_posix(), _address(above)) if above else None, home=_HOME)
    return _page(page.encode(errors="backslashreplace"), status=404)


def _file(file: Path) -> Response:
    kind = "text/javascript" if file.name == LIBRARY_FILE else {".json": "application/json"}.get(file.suffix)
    download = {} if kind else {"Content-Disposition": f"attachment; filename*=utf-8''{quote(os.fsencode(file.name))}"}
    kind, headers = kind or "application/octet-stream", _HEADERS | download
    # `FileResponse` takes the length before it opens the file, and a result may be replaced in between.
    if file.stat().st_size <= _READ_WHOLE_BYTES:
        return Response(file.read_bytes(), media_type=kind, headers=headers)
    return FileResponse(file, media_type=kind, headers=headers)


def _page(page: bytes, *, below: bool = True, status: int = 200) -> Response:
    page, policy = as_served(page, home=_HOME if below else None)
    return HTMLResponse(page, status, headers=_HEADERS | {"Content-Security-Policy": policy})


def _is_browser(request: Request) -> bool:
    return "text/html" in request.headers.get("accept", "")


def _address(name: Path | str) -> str:
    return _HOME + quote(os.fsencode(name))
