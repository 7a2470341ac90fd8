"""The studpred page in a real browser, on docker-compose.yml's API server, under a path behind nginx with TLS."""

import httpx
import pytest
from playwright.sync_api import expect

from studpred.local.postgres import EmbeddedPostgres, find_free_port
from studpred.warehouse.database import Database
from tests.orchestration.compose import Compose
from tests.orchestration.nginx import start_nginx
from tests.orchestration.processes import wait_for
from tests.support import insert, query

HOSTILE = "<script>document.title = 'taken'</script>"
DARK = "rgb(15, 21, 34)"
MEASURE_OVERFLOW = "document.documentElement.scrollWidth - document.documentElement.clientWidth"


@pytest.fixture(scope="module")
def shown_warehouse(trained_template, create_database):
    with Database(create_database(trained_template)) as warehouse:
        yield warehouse


@pytest.fixture(scope="module")
def stack(home, campus, shown_warehouse, certificate, tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("page"), find_free_port()
    environment = {"STUDPRED_DATABASE_URL": shown_warehouse.url, "STUDPRED_CONFIG": str(campus.settings_file)}
    with EmbeddedPostgres(home / "page").running() as postgres:
        compose = Compose(folder, postgres, environment, BASE_URL=f"https://127.0.0.1:{port}/airflow")
        compose.create_databases()
        compose.start("prepare").complete()
        with (
            compose.start("api-server") as api_server,
            start_nginx(folder, port, compose.ports["api-server:8080"], certificate),
        ):
            wait_for(lambda: compose.is_healthy("api-server", api_server) or not api_server.is_alive())
            yield compose


@pytest.fixture(scope="module")
def page(stack, browser):
    """Signed in, by way of a link to the page that was opened while signed out."""
    page = browser.new_context(ignore_https_errors=True).new_page()
    page.set_default_timeout(90_000)
    page.goto(f"{stack.base_url}/studpred/")
    page.fill("input[name=username]", "admin")
    page.fill("input[name=password]", stack.variables["ADMIN_PASSWORD"])
    page.click("button[type=submit]")
    page.locator("#last-run").wait_for()
    return page


@pytest.mark.parametrize("route", ["", "cards/1", "docs", "redoc", "openapi.json"])
def test_no_route_is_open_to_strangers(stack, route):
    expected = 401 if route in ("", "cards/1") else 404
    assert (
        httpx.get(f"{stack.base_url}/studpred/{route}", trust_env=False, verify=False).status_code == expected
    )


def test_airflow_knows_that_it_is_behind_tls(stack, page):
    assert [cookie["secure"] for cookie in page.context.cookies() if cookie["name"] == "_token"] == [True]
    # The sign-in page sets that one itself. Those that the server sets depend on the proxy's headers.
    leaving = httpx.get(f"{stack.base_url}/api/v2/auth/logout", trust_env=False, verify=False)
    assert "Secure" in leaving.headers["set-cookie"]


def test_the_page_within_airflow(stack, page, campus, shown_warehouse):
    load = {
        "source": "cards",
        "dataset": "swipes",
        "as_of": campus.as_of,
        "status": "failed",
        "message": HOSTILE,
    }
    insert(shown_warehouse, "core.loads", [load])
    query(shown_warehouse, "UPDATE model.drift SET is_drifting = quantity = 'risk score'")
    page.goto(stack.base_url)
    page.evaluate("localStorage.setItem('theme', 'dark')")
    page.reload()
    page.get_by_role("link", name="studpred", exact=True).first.click()
    frame = page.frame_locator("iframe")
    frame.locator("#sources").wait_for()

    expect(frame.locator("body")).to_have_css("background-color", DARK)
    expect(frame.locator("#last-run")).to_contain_text(f"The last run, for {campus.as_of}")
    expect(frame.locator("#sources tr", has_text="cards")).to_contain_text("failed")
    expect(frame.get_by_role("alert").first).to_contain_text(HOSTILE)
    expect(frame.locator(".banner.look")).to_contain_text("risk score")
    expect(frame.locator("#nights")).to_contain_text("score early_warning")
    shown = frame.locator("body").inner_html()
    frame.locator("#models tr", has_text="early_warning").get_by_role("link").click()
    frame.get_by_role("heading", name="Fairness").wait_for()
    expect(frame.locator("nav")).to_contain_text("serving now")
    shown += frame.locator("body").inner_text()
    frame.get_by_role("link", name="Back to the status page").click()
    frame.locator("#sources").wait_for()
    for student in query(shown_warehouse, "SELECT student_id, full_name FROM core.students"):
        assert student.student_id not in shown and student.full_name not in shown


def test_the_page_and_every_card_fit_a_phone_in_the_dark(stack, page, shown_warehouse):
    phone = page.context.new_page()
    phone.set_viewport_size({"width": 360, "height": 740})
    phone.emulate_media(color_scheme="dark")
    cards = [
        f"cards/{row.version_id}" for row in query(shown_warehouse, "SELECT version_id FROM model.serving")
    ]
    for route in ["", *cards]:
        phone.goto(f"{stack.base_url}/studpred/{route}")
        assert phone.evaluate(MEASURE_OVERFLOW) == 0, route
        expect(phone.locator("body")).to_have_css("background-color", DARK)


def test_of_a_broken_warehouse_it_says_that_it_cannot_tell(stack, page, shown_warehouse):
    assert page.goto(f"{stack.base_url}/studpred/cards/99999").status == 404
    query(shown_warehouse, "DROP TABLE model.drift")
    assert page.goto(f"{stack.base_url}/studpred/").status == 503
    text = page.locator("body").inner_text()
    assert "Cannot tell" in text and "model.drift" in text and "No list" not in text
