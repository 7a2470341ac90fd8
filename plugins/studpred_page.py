"""The studpred page in the Airflow UI: sources, serving models and drift. It shows nothing on any one student."""

from typing import Any, ClassVar

import psycopg2
from airflow.api_fastapi.core_api.security import requires_authenticated
from airflow.plugins_manager import AirflowPlugin
from fastapi import Depends, FastAPI, Request
from fastapi.responses import HTMLResponse

from studpred.errors import StudpredError
from studpred.pipeline.tasks import describe_failure, open_deployment
from studpred.reporting.health import Health, read_health
from studpred.reporting.health_page import render_health_page

HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'",
    "Cache-Control": "no-store",
}
# A plugin's routes are public unless it guards them, and no guard covers FastAPI's own documentation routes.
app = FastAPI(dependencies=[Depends(requires_authenticated())], openapi_url=None)


@app.get("/")
def show_health() -> HTMLResponse:
    with open_deployment() as (warehouse, settings):
        page = render_health_page(read_health(warehouse, settings), settings.campus.name)
    return HTMLResponse(page, headers=HEADERS)


@app.get("/cards/{version_id}")
def show_card(version_id: int) -> HTMLResponse:
    with open_deployment() as (warehouse, _):
        card = warehouse.fetch_value("models/store:read_card", version_id=version_id)
    return HTMLResponse(card or "There is no such model version.", 200 if card else 404, HEADERS)


@app.exception_handler(StudpredError)
@app.exception_handler(psycopg2.Error)
def show_failure(_: Request, error: Exception) -> HTMLResponse:
    return HTMLResponse(render_health_page(Health([describe_failure(error)])), 503, HEADERS)


class StudpredPlugin(AirflowPlugin):
    name = "studpred"
    fastapi_apps: ClassVar[list[Any]] = [{"app": app, "name": "studpred", "url_prefix": "/studpred"}]  # type: ignore[misc]
    external_views: ClassVar[list[Any]] = [  # type: ignore[misc]
        {"name": "studpred", "href": "studpred/", "destination": "nav", "url_route": "studpred"}
    ]
