"""The studpred page in the Airflow UI: the last runs, sources, models and drift. It names no student."""

from base64 import b64encode
from hashlib import sha256
from typing import Any, ClassVar
from urllib.parse import urlencode

from airflow.api_fastapi.app import get_cookie_path
from airflow.api_fastapi.core_api.security import requires_authenticated
from airflow.plugins_manager import AirflowPlugin
from fastapi import Depends, FastAPI, HTTPException, Request
from fastapi.exception_handlers import http_exception_handler
from fastapi.responses import HTMLResponse, RedirectResponse, Response

from studpred.pipeline.failures import report_failure
from studpred.pipeline.tasks import open_deployment
from studpred.reporting.health import read_health
from studpred.reporting.health_page import label_card, render_health_page, render_notice
from studpred.reporting.pages import templates
from studpred.warehouse.waits import Patience

# Someone is waiting at the page.
PATIENCE = Patience(step_seconds=3, outsider_seconds=3)
# The one script that a page may run. It is added here, so that a stored card holds none.
SCRIPT = templates.get_template("follow_airflow.js").render()
SCRIPT_DIGEST = b64encode(sha256(SCRIPT.encode()).digest()).decode()
HEADERS = {
    "Content-Security-Policy": f"default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-{SCRIPT_DIGEST}'",
    "Cache-Control": "no-store",
}
# A plugin's routes are public unless it guards them, and no guard covers FastAPI's own documentation routes.
app = FastAPI(dependencies=[Depends(requires_authenticated())], openapi_url=None)


def respond(page: str, status_code: int = 200) -> HTMLResponse:
    return HTMLResponse(page.replace("</head>", f"<script>{SCRIPT}</script></head>", 1), status_code, HEADERS)


@app.get("/")
def show_health() -> HTMLResponse:
    try:
        with open_deployment() as (warehouse, settings):
            warehouse.limit_waits(PATIENCE)
            page = render_health_page(read_health(warehouse, settings), settings.campus.name)
    except Exception as error:
        headline = "Cannot tell how the last run went, or what is published."
        return respond(render_notice(headline, report_failure(error)), 503)
    return respond(page)


@app.get("/cards/{version_id}")
def show_card(version_id: int) -> HTMLResponse:
    headline = f"Cannot show the card of version {version_id}."
    try:
        with open_deployment() as (warehouse, _):
            warehouse.limit_waits(PATIENCE)
            found = warehouse.fetch("reporting/health:card", version_id=version_id)
    except Exception as error:
        return respond(render_notice(headline, report_failure(error), home="../"), 503)
    if not found or not found[0].card_html:
        return respond(render_notice(headline, "There is no such card.", home="../"), 404)
    page = label_card(found[0].card_html, version_id, is_serving=found[0].is_serving, home="../")
    return respond(page)


@app.exception_handler(HTTPException)
async def lead_to_sign_in(request: Request, error: HTTPException) -> Response:
    """A browser is sent to sign in, and then back. Programs get the status code."""
    is_browser = "text/html" in request.headers.get("accept", "")
    is_signed_out = error.status_code == 401 or error.detail == "Invalid JWT token"
    if is_browser and is_signed_out:
        return RedirectResponse(
            f"{get_cookie_path()}api/v2/auth/login?{urlencode({'next': request.url.path})}"
        )
    return await http_exception_handler(request, error)


class StudpredPlugin(AirflowPlugin):
    name = "studpred"
    fastapi_apps: ClassVar[list[Any]] = [{"app": app, "name": "studpred", "url_prefix": "/studpred"}]  # type: ignore[misc]
    external_views: ClassVar[list[Any]] = [  # type: ignore[misc]
        {"name": "studpred", "href": "studpred/", "destination": "nav", "url_route": "studpred"}
    ]
