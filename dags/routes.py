"""Serves the store to users who are logged in to Airflow.

Airflow leaves a plugin's routes open, and a `StaticFiles` mount would bypass the guard below, so files are served by
an ordinary route.
"""

from airflow.api_fastapi.core_api.security import requires_authenticated
from fastapi import Depends, FastAPI, HTTPException
from fastapi.responses import FileResponse, HTMLResponse

from lossprint.dags.settings import store
from lossprint.reports.page import render_page
from lossprint.store.layout import file_in, front_pages

# Pages share an origin with Airflow's API, so they may load nothing and call nothing.
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; img-src data:; form-action 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "private, no-cache",
}
_SHOWN = {".html": "text/html", ".json": "application/json"}

app = FastAPI(dependencies=[Depends(requires_authenticated())], openapi_url=None)


@app.get("/")
def contents() -> HTMLResponse:
    """The list of campaigns, measurements and studies."""
    return HTMLResponse(render_page("store.html.j2", pages=front_pages(store())), headers=_HEADERS)


@app.get("/{name:path}")
def stored_file(name: str) -> FileResponse:
    """A page to read, or any other file to download."""
    file = file_in(store(), name)
    if file is None:
        raise HTTPException(404, "The store has no such file.")
    if file.suffix in _SHOWN:
        return FileResponse(file, media_type=_SHOWN[file.suffix], headers=_HEADERS)
    return FileResponse(file, media_type="application/octet-stream", filename=file.name, headers=_HEADERS)
