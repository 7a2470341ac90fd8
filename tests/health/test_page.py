"""The studpred page, on a real Airflow API server and in a real browser."""

import httpx
import pytest
from playwright.sync_api import expect

from studpred.local.airflow import API_SERVER, start_airflow
from studpred.warehouse.database import Database
from tests.support import insert, query

HOSTILE = "<script>document.title = 'taken'</script>"


@pytest.fixture(scope="module")
def shown_warehouse(trained_template, create_database):
    with Database(create_database(trained_template)) as warehouse:
        yield warehouse


@pytest.fixture(scope="module")
def airflow(home, campus, shown_warehouse):
    environment = {"STUDPRED_DATABASE_URL": shown_warehouse.url, "STUDPRED_CONFIG": str(campus.settings_file)}
    with start_airflow(home / "page", environment, services=[API_SERVER]) as started:
        yield started


@pytest.mark.parametrize("route", ["", "cards/1", "docs", "redoc", "openapi.json"])
def test_no_route_is_open_to_strangers(airflow, route):
    expected = 401 if route in ("", "cards/1") else 404
    assert httpx.get(f"{airflow.url}/studpred/{route}", trust_env=False).status_code == expected


def test_the_page_after_logging_in(airflow, browser, campus, shown_warehouse):
    load = {
        "source": "cards",
        "dataset": "swipes",
        "as_of": campus.as_of,
        "status": "failed",
        "message": HOSTILE,
    }
    insert(shown_warehouse, "core.loads", [load])
    page = browser.new_page()
    page.set_default_timeout(90_000)
    page.goto(airflow.url)
    page.fill("input[name=username]", airflow.user)
    page.fill("input[name=password]", airflow.password)
    page.click("button[type=submit]")
    page.get_by_role("link", name="studpred", exact=True).first.click()
    frame = page.frame_locator("iframe")
    frame.locator("#sources").wait_for()

    expect(frame.locator("#sources tr", has_text="cards")).to_contain_text("failed")
    expect(frame.get_by_role("alert").first).to_contain_text(HOSTILE)
    expect(frame.locator("#drift")).to_contain_text("risk score")
    shown = frame.locator("body").inner_html()
    frame.locator("#models tr", has_text="early_warning").get_by_role("link").click()
    frame.get_by_role("heading", name="Fairness").wait_for()
    shown += frame.locator("body").inner_text()
    for student in query(shown_warehouse, "SELECT student_id, full_name FROM core.students"):
        assert student.student_id not in shown and student.full_name not in shown


def test_a_broken_warehouse_gets_a_message(airflow, shown_warehouse):
    assert airflow.http.get(f"{airflow.url}/studpred/cards/99999").status_code == 404
    query(shown_warehouse, "DROP TABLE model.drift")
    answer = airflow.http.get(f"{airflow.url}/studpred/")
    assert answer.status_code == 503 and "model.drift" in answer.text
