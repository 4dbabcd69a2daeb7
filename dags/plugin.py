"""Puts the store's reports in Airflow's menu."""

from collections.abc import Awaitable, Callable
from typing import Any

from airflow.plugins_manager import AirflowPlugin

from lossprint.dags.settings import URL_PREFIX


class _Reports:
    """Loads the routes at the first request: every task loads plugins too, and need not import a web server."""

    async def __call__(
        self, scope: Any, receive: Callable[[], Awaitable[Any]], send: Callable[[Any], Awaitable[None]]
    ) -> None:
        from lossprint.dags.routes import app

        await app(scope, receive, send)


class ReportsPlugin(AirflowPlugin):
    """Airflow finds this through the package's `airflow.plugins` entry point."""

    name = "lossprint"
    fastapi_apps = [{"name": "lossprint", "app": _Reports(), "url_prefix": URL_PREFIX}]  # noqa: RUF012
    external_views = [  # noqa: RUF012
        {"name": "Loss reports", "href": f"{URL_PREFIX}/", "url_route": "lossprint", "destination": "nav"}
    ]
