"""The report, opened from its file in Chromium with the network off."""

import re
from datetime import timedelta

import pytest
from playwright.sync_api import expect

from studpred.reporting.report import write_report
from studpred.reporting.tables import EVERYONE, Scope
from tests.reporting.scores import (
    ANNS,
    BOBS,
    HOSTILE_NAMES,
    NIGHT,
    add_load,
    enrol,
    on_day,
    publish_risks,
)
from tests.support import insert


@pytest.fixture
def open_report(browser, settings, tmp_path):
    """Fails the test if the page throws, is stopped by its own security policy, or asks for anything."""
    page, problems, path = browser.new_page(offline=True), [], tmp_path / "report.html"
    page.on("pageerror", lambda error: problems.append(error))
    page.on("console", lambda message: problems.append(message.text))
    page.on("request", lambda request: request.url == path.as_uri() or problems.append(request.url))

    def open_page(warehouse, scope=EVERYONE, is_simulated=True):
        write_report(warehouse, settings, path, scope, is_simulated=is_simulated)
        page.goto(path.as_uri())
        return page

    yield open_page
    page.close()
    assert not problems


def list_ids(page):
    return [text.split(" · ")[0] for text in page.locator("#watchlist td.name small").all_text_contents()]


def test_the_watchlist_can_be_searched_sorted_and_filtered(published, open_report):
    page = open_report(published)
    listed = [student for place in (0, 2, 3) for student in (ANNS[place], BOBS[place])]
    assert list_ids(page) == listed
    assert page.locator(".views b").all_text_contents() == ["6", "2", "2", "2", "10"]

    page.get_by_role("button", name="Waiting for a place").click()
    assert list_ids(page) == [ANNS[4], BOBS[4]]
    page.get_by_label("Search students").fill("jose brien")
    assert list_ids(page) == [ANNS[4]]
    page.get_by_label("Search students").fill("nobody")
    expect(page.get_by_text("No students to show.")).to_be_visible()
    page.get_by_label("Search students").clear()
    page.get_by_role("button", name="On the watchlist").click()

    for name, value, expected in [
        ("Programme", "Science", listed[::2]),
        ("Adviser", "bob", listed[1::2]),
        ("Course", "ART", [BOBS[0]]),
    ]:
        page.get_by_label(name, exact=True).select_option(value)
        assert list_ids(page) == expected
        page.get_by_label(name, exact=True).select_option("")

    for expected in (listed, listed[::-1]):
        page.locator("#watchlist").get_by_role("button", name=re.compile("^Risk")).click()
        assert list_ids(page) == expected

    page.locator("#courses").get_by_role("button", name="ART Art").click()
    assert list_ids(page) == [BOBS[0]]


def test_a_student_opens_with_their_history_and_reasons(published, open_report):
    page = open_report(published)
    page.get_by_role("button", name=f"Student {BOBS[0]}").click()
    sheet = page.get_by_role("dialog")
    assert sheet.locator("circle title").all_text_contents() == [
        "ART, 3 Feb: 45%",
        "ART, 10 Feb: 55%",
        "MATH, 3 Feb: 79%",
        "MATH, 10 Feb: 89%",
    ]
    for words in ("Has not handed in Essay 2", "Likely grade: F", "Flagged since3 Feb", "probation30%"):
        expect(sheet).to_contain_text(words)
    page.keyboard.press("Escape")
    expect(sheet).to_be_hidden()


def test_the_other_sections_show_courses_survey_and_accuracy(published, open_report):
    page = open_report(published)
    cells = page.locator("#courses tbody tr").first.locator("td").all_text_contents()
    assert cells == ["MATH Math", "2025-01", "12", "6", "4", "", "52%", "▲ 10"]
    expect(page.locator("#outcomes tbody tr")).to_contain_text(["Feedback lowers it"])
    for words in ("Tested on term 2024-09", "0.850", "As published in 2025-01", "Not contacted"):
        expect(page.locator("#models article").first).to_contain_text(words)


def test_hostile_text_stays_text(published, open_report):
    hostile = HOSTILE_NAMES["NA"]
    add_load(published, hostile, NIGHT)
    page = open_report(published)
    page.get_by_role("button", name="All flagged").click()
    links = page.locator("#watchlist .link")
    assert {HOSTILE_NAMES[student] for student in ANNS[:5]} <= set(links.all_text_contents())
    links.filter(has_text=hostile).click()
    expect(page.locator("#student-name")).to_have_text(hostile)
    expect(page.locator("#freshness")).to_contain_text(hostile)
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 2)
    assert page.evaluate("window.injected") is None


@pytest.mark.parametrize("scope", [Scope(adviser="ann"), Scope(programme="Science")])
def test_a_limited_report_holds_nothing_on_other_students(published, open_report, scope):
    page = open_report(published, scope)
    assert list_ids(page) == [ANNS[0], ANNS[2], ANNS[3]]
    assert not [text for text in ("bob", '"ART"', "Arts") if text in page.content()]
    assert f'"{ANNS[5]}"' not in page.content()  # not flagged


def test_freshness_says_what_is_missing_or_old(published, settings, open_report):
    add_load(published, "retired", on_day(-30))
    files = {"dataset": "marks", "as_of": NIGHT, "status": "loaded", "is_import": True}
    insert(published, "core.loads", [{**files, "source": f"gradebook {number}"} for number in range(30)])
    add_load(published, "moodle", on_day(-1))
    add_load(published, "moodle", NIGHT)
    page = open_report(published)
    freshness = page.locator("#freshness")
    expect(freshness.get_by_role("heading")).to_contain_text("The data is up to date")
    expect(freshness.get_by_role("listitem")).to_contain_text(["moodle Up to date", "Files 30 imported"])
    expect(freshness.get_by_role("listitem")).to_have_count(2)

    add_load(published, "moodle", on_day(1), "held_back")
    publish_risks(published, on_day(1), dict.fromkeys(ANNS, 0.5))
    open_report(published)
    for words in (
        "Read with care",
        "The latest data from moodle is missing.",
        "Grade forecasts could not be updated, and are from 10 Feb 2025.",
    ):
        expect(freshness).to_contain_text(words)

    # A list that nothing has replaced, although the source is loading again.
    add_load(published, "moodle", settings.campus.find_yesterday() - timedelta(days=1))
    open_report(published, is_simulated=False)
    expect(freshness).to_contain_text("This list is from 11 Feb 2025.")


def test_a_long_list_is_paged_on_screen_and_whole_in_print(warehouse, open_report):
    page = open_report(warehouse)
    expect(page.locator("#freshness")).to_contain_text("No list of students has been published yet.")

    risks = {f"s{number:02}": 0.9 - number / 100 for number in range(40)}
    enrol(warehouse, dict.fromkeys(risks, "ann"))
    publish_risks(warehouse, NIGHT, risks, adviser_capacity=40)
    open_report(warehouse)
    page.locator("#watchlist").get_by_role("button", name="Next").click()
    assert list_ids(page) == list(risks)[15:30]
    page.evaluate(
        "addEventListener('beforeprint', () => (printed = document.querySelectorAll('td.name').length))"
    )
    page.pdf()
    assert page.evaluate("printed") == 40
    assert list_ids(page) == list(risks)[15:30]
