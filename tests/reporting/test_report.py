"""The report, opened from its file in Chromium with the network off."""

import re
import shutil
import subprocess
from datetime import UTC, datetime, time

import pytest
from playwright.sync_api import expect

from studpred.reporting.report import write_report
from studpred.reporting.tables import EVERYONE, Scope
from tests.reporting.scores import (
    ANNS,
    BOBS,
    HOSTILE_NAMES,
    NIGHT,
    TERM,
    add_load,
    enrol,
    on_day,
    publish_risks,
)
from tests.support import insert, query

LISTED = [student for place in (0, 2, 3) for student in (ANNS[place], BOBS[place])]
LONG_NAME = "Łukasz Wiśniewski-Brzęczyszczykiewicz"


@pytest.fixture
def open_report(browser, settings, tmp_path):
    """Fails the test if the page throws, is stopped by its own security policy, or asks for anything."""
    page, problems, path = browser.new_page(offline=True), [], tmp_path / "report.html"
    page.on("pageerror", lambda error: problems.append(error))
    page.on("console", lambda message: problems.append(message.text))
    page.on(
        "request", lambda request: request.url.startswith(tmp_path.as_uri()) or problems.append(request.url)
    )

    def open_page(warehouse, scope=EVERYONE, read_on=on_day(1)):  # noqa: B008
        write_report(warehouse, settings, path, scope)
        page.goto("about:blank")
        page.clock.set_fixed_time(datetime.combine(read_on, time(9), UTC))
        page.goto(path.as_uri())
        return page

    yield open_page
    page.close()
    assert not problems


@pytest.fixture
def long_list(warehouse):
    """Forty students on one list, each in six courses. The first has a long name."""
    courses = ("MATH", "ART", "LAW", "MUSIC", "PHYSICS", "ZOOLOGY")
    students = [f"s{number:02}" for number in range(40)]
    enrol(warehouse, dict.fromkeys(students, "ann"), courses)
    query(warehouse, "UPDATE core.students SET full_name = %s WHERE student_id = 's00'", LONG_NAME)
    for day in (-7, 0):
        risks = {
            (student, course): 0.9 - number / 100 - place / 20 + day / 100
            for number, student in enumerate(students)
            for place, course in enumerate(courses)
        }
        publish_risks(warehouse, on_day(day), risks, adviser_capacity=40)
    return warehouse


def list_ids(page):
    texts = page.locator("#watchlist td.name small:first-of-type").all_text_contents()
    return [text.split(" · ")[0] for text in texts]


def choose(page, name):
    page.get_by_role("button", name=name).click()


def is_focus_on_screen(page):
    box = page.locator(":focus").bounding_box()
    return box["y"] >= 0 and box["y"] + box["height"] <= page.viewport_size["height"]


def test_the_watchlist_can_be_sorted_and_filtered(published, open_report):
    page = open_report(published)
    assert list_ids(page) == LISTED
    assert page.locator("[data-view]:visible b").all_text_contents() == [
        "6",
        "2",
        "10",
        "0",
        "2",
        "2",
        "10",
        "12",
    ]
    for name, value, expected in [("Programme", "Science", LISTED[::2]), ("Adviser", "bob", LISTED[1::2])]:
        page.get_by_label(name, exact=True).select_option(value)
        assert list_ids(page) == expected
        page.get_by_label(name, exact=True).select_option("")
    for expected in (LISTED, LISTED[::-1]):
        page.locator("#watchlist thead").get_by_role("button", name="Risk").click()
        assert list_ids(page) == expected


def test_a_search_finds_any_of_an_advisers_students_from_any_list(published, open_report):
    query(published, "UPDATE core.students SET full_name = %s WHERE student_id = %s", LONG_NAME, ANNS[5])
    publish_risks(
        published, NIGHT, dict(zip(ANNS, (0.9, 0.8, 0.7, 0.6, 0.5, 0.1), strict=True)), adviser_capacity=3
    )
    page = open_report(published, Scope("ann"))
    for view in ("On the watchlist", "Recently contacted"):
        choose(page, view)
        for search, student, status in (
            ("lukasz", ANNS[5], "Not flagged"),
            ("jose obrien", ANNS[4], "Waiting"),
        ):
            page.get_by_label("Search students").fill(search)
            assert list_ids(page) == [student]
            expect(page.locator("td.standing")).to_contain_text(status)
    page.get_by_label("Search students").fill("bob")
    expect(page.get_by_text("No student in this report matches.")).to_be_visible()


def test_a_course_filter_shows_that_courses_risk(published, open_report):
    page = open_report(published)
    page.get_by_label("Course", exact=True).select_option("ART")
    assert list_ids(page) == [BOBS[0]]
    expect(page.locator("#watchlist .pill")).to_have_text("55%")
    expect(page.locator("#watchlist td.wide")).to_contain_text(re.compile("^ART Art.*Also at risk in MATH"))


def test_numbers_are_rounded_once_ordered_and_explained(published, open_report):
    risks = dict(zip(ANNS, (0.47, 0.99999, 0.7345, 0.3, 0.49, 0.1), strict=True))
    publish_risks(published, on_day(1), risks, adviser_capacity=1)
    page = open_report(published, Scope("ann"))
    choose(page, "All flagged")
    shown = page.locator("#watchlist td.risk").all_text_contents()
    assert shown == [">99%high", "73%high", "49%medium", "47%still high", "30%medium"]
    expect(page.locator("#watchlist .aside")).to_contain_text("5 points below its start")


def test_a_student_opens_with_history_outlook_and_notes(published, open_report):
    note = "<b>Ill</b> since January"
    contact = {
        "student_id": BOBS[0],
        "contact_date": on_day(-3),
        "contact_kind": "tried",
        "contact_note": note,
    }
    insert(published, "reporting.contacts", [contact | {"follow_up_date": NIGHT}])
    page = open_report(published)
    choose(page, "Follow-up due")
    expect(page.locator("td.standing")).to_contain_text(
        f"Tried, no answer, 7 Feb: {note}Follow up 10 Feb (overdue)"
    )
    choose(page, f"Student {BOBS[0]}")
    sheet = page.get_by_role("dialog")
    assert sheet.locator("circle title").all_text_contents() == [
        "ART, 3 Feb: 45%",
        "ART, 10 Feb: 55%",
        "MATH, 3 Feb: 79%",
        "MATH, 10 Feb: 89%",
    ]
    for words in (
        "Has not handed in Essay 2",
        "Likely grade: F",
        "Flagged since3 Feb",
        "likely 45 to 65%",
        note,
    ):
        expect(sheet).to_contain_text(words)


def test_back_closes_a_student_and_restores_a_filter(published, open_report, tmp_path):
    page = open_report(published)
    page.get_by_label("Programme").select_option("Arts")
    student, sheet = page.get_by_role("button", name=f"Student {BOBS[0]}"), page.get_by_role("dialog")
    for close in (page.go_back, lambda: page.keyboard.press("Escape"), lambda: choose(page, "Close")):
        student.click()
        expect(sheet).to_be_visible()
        assert "bob" not in page.url
        close()
        page.wait_for_function("() => history.state.student === null")
        expect(sheet).to_be_hidden()
        expect(student).to_be_focused()

    (tmp_path / "other.html").write_text("<p>Elsewhere")
    page.goto((tmp_path / "other.html").as_uri())
    page.go_back()
    expect(page.get_by_label("Programme")).to_have_value("Arts")
    assert list_ids(page) == LISTED[1::2]


def test_courses_lead_with_their_losses_and_a_programme_keeps_its_own(published, open_report):
    page = open_report(published)
    expect(page.locator("#courses td.losses")).to_contain_text(["6 of 12", "1 of 6"])
    # With these, MATH has two students outside Science, so its own figures are withheld.
    query(published, "UPDATE core.profiles SET programme = 'Science' WHERE student_id = ANY (%s)", BOBS[:4])
    open_report(published, Scope(programme="Science"))
    cells = page.locator("#courses tbody tr").first.locator("td").all_text_contents()
    assert cells == [f"MATH Math{TERM}", "6 of 10", "58%", "▲ 10", "6 high · 3 medium", "Withheld"]


def test_the_survey_shows_the_latest_term_in_words(published, open_report):
    old = {
        "term_code": "Spring 2024",
        "term_start_date": "2024-01-08",
        "course_code": "MATH",
        "outcome": "civic",
    }
    counts = {"as_of": NIGHT, "respondents": 9, "responses": 9, "model_version": 1, "is_baseline": False}
    insert(published, "reporting.learning_outcomes", [old | counts | {"observed": 2.0}])
    survey = open_report(published).locator("#outcomes")
    expect(survey.locator("tbody tr")).to_have_text([re.compile("MATH.*Overall4.9.*Feedback lowers it")])
    for words in (f"What students say, {TERM}", "Overall: how much they feel they learned"):
        expect(survey).to_contain_text(words)


def test_accuracy_leads_with_plain_shares_and_folds_the_rest(published, open_report):
    known = {"term_code": "2024-09", "term_start_date": "2024-09-09", "course_code": "MATH", "as_of": NIGHT}
    known |= {"is_replayed": False, "is_passed_at_resit": False, "student_id": "gone"}
    counts = {
        (0.6, "failed"): 20,
        (0.3, "withdrawn"): 8,
        (0.6, "passed"): 12,
        (0.1, "failed"): 12,
        (0.1, "passed"): 108,
    }
    rows = [
        known | {"risk_week_6": risk, "outcome": outcome}
        for (risk, outcome), count in counts.items()
        for _ in range(count)
    ]
    insert(published, "reporting.past_outcomes", rows)
    page = open_report(published, Scope("ann"))
    expect(page.locator(".tenths")).to_contain_text(
        [
            re.compile(pattern)
            for pattern in (
                r"7 in 10\s+of the students that we flagged",
                r"1 in 10\s+of those not",
                r"3 in 10\s+.*missed",
            )
        ]
    )
    assert "AUC" not in page.locator("#models").inner_text()
    page.get_by_text("Technical measures").click()
    assert "0.850" in page.locator("#models").inner_text()


def test_those_gone_or_likely_to_leave_have_lists_of_their_own(published, open_report):
    query(published, "DELETE FROM reporting.retention_risk")
    known = {"term_code": TERM, "as_of": NIGHT, "resit_count": 0, "reasons": "Failed 3 of 4 courses"}
    rows = [
        known | {"student_id": ANNS[0], "status": "gone already", "unseen_days": 22, "risk": 0.8},
        known | {"student_id": ANNS[5], "status": "studying", "unseen_days": 0, "risk": 0.3},
    ]
    insert(published, "reporting.retention_risk", rows)
    gone = "status = 'gone already', rank = NULL, last_seen_date = '2025-01-09', is_provisional = true"
    query(published, f"UPDATE publishing.student_overview SET {gone} WHERE student_id = %s", ANNS[0])
    page = open_report(published)
    assert list_ids(page) == LISTED[1:]
    expect(page.locator(".notice")).to_contain_text("provisional")
    choose(page, "Gone already")
    expect(page.locator("td.seen")).to_have_text(["9 Jan22 teaching days"])
    choose(page, "May not come back")
    expect(page.locator("#watchlist tbody tr")).to_contain_text(["80%Failed 3 of 4", "30%Failed 3 of 4"])


def test_hostile_text_stays_text(published, open_report):
    hostile = HOSTILE_NAMES["NA"]
    add_load(published, hostile, NIGHT)
    page = open_report(published)
    choose(page, "Everyone")
    links = page.locator("#watchlist .link")
    assert set(HOSTILE_NAMES.values()) <= set(links.all_text_contents())
    links.filter(has_text=hostile).click()
    expect(page.locator("#student-name")).to_have_text(hostile)
    expect(page.locator("#freshness")).to_contain_text(hostile)
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 2)
    assert page.evaluate("window.injected") is None


@pytest.mark.parametrize("scope", [Scope(adviser="ann"), Scope(programme="Science")])
def test_a_limited_report_holds_nothing_on_other_students(published, open_report, scope):
    page = open_report(published, scope)
    assert list_ids(page) == LISTED[::2]
    assert not [text for text in ("bob", '"ART"', "Arts") if text in page.content()]


def test_a_lecturers_report_has_their_class_and_no_students(published, open_report):
    query(
        published,
        "INSERT INTO core.staff (staff_id, term_code, course_code) VALUES ('lee', %s, 'MATH')",
        TERM,
    )
    page = open_report(published, Scope("lee"))
    expect(page.locator("#courses td.losses")).to_contain_text(["6 of 12"])
    expect(page.locator("#watchlist")).to_be_hidden()
    expect(page.locator(".verdict")).to_contain_text("Up to date")
    assert "bob" not in page.content()


def test_freshness_is_true_on_the_day_of_reading(published, open_report):
    add_load(published, "retired", on_day(-30))
    files = {"dataset": "marks", "as_of": NIGHT, "status": "loaded", "is_import": True}
    insert(published, "core.loads", [{**files, "source": f"gradebook {number}"} for number in range(30)])
    add_load(published, "moodle", on_day(-1))
    add_load(published, "moodle", NIGHT)
    page = open_report(published)
    freshness = page.locator("#freshness")
    expect(freshness.locator(".good")).to_contain_text("Up to date")
    expect(freshness.get_by_role("listitem")).to_have_text(
        [re.compile("moodle Loaded"), re.compile("Files 30")]
    )

    # The same file, left open over one missed night.
    page.clock.set_fixed_time(datetime.combine(on_day(2), time(9), UTC))
    page.evaluate("dispatchEvent(new Event('visibilitychange'))")
    expect(freshness).to_contain_text("This list is 2 days old")
    expect(freshness.locator(".good")).to_have_count(0)

    add_load(published, "moodle", on_day(1), "held_back")
    publish_risks(published, on_day(1), dict.fromkeys(ANNS, 0.5))
    open_report(published, read_on=on_day(2))
    for words in (
        "Read with care",
        "The latest data from moodle is missing.",
        "last updated on 10 Feb 2025.",
    ):
        expect(freshness).to_contain_text(words)


def test_an_empty_warehouse_says_so(warehouse, open_report):
    expect(open_report(warehouse).locator("#freshness")).to_contain_text(
        "No list of students has been published"
    )


def test_a_long_list_on_a_keyboard_and_on_a_phone(long_list, open_report):
    page = open_report(long_list)
    page.locator("#watchlist").get_by_role("button", name="Next", exact=True).press("Enter")
    assert list_ids(page)[0] == "s15" and is_focus_on_screen(page)
    page.keyboard.press("Tab")
    expect(page.get_by_role("button", name="Student s15")).to_be_focused()
    page.locator("#courses").get_by_role("button", name="LAW").press("Enter")
    expect(page.locator("#showing")).to_be_focused()
    assert is_focus_on_screen(page)

    page.set_viewport_size({"width": 390, "height": 800})
    choose(page, LONG_NAME)
    overflowing = (
        "[...document.querySelectorAll('body *')].filter((node) => node.getBoundingClientRect().right > 391)"
    )
    assert page.evaluate(f"{overflowing}.map((node) => node.outerHTML.slice(0, 60))") == []
    assert page.locator(".chart text").first.bounding_box()["height"] >= 11


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="Poppler is not installed")
def test_paper_gets_the_whole_list_alone_or_the_whole_student(long_list, open_report):
    def print_page():
        command = ["pdftotext", "-layout", "-", "-"]
        return subprocess.run(command, input=page.pdf(), capture_output=True, check=True).stdout.decode()

    page = open_report(long_list)
    page.locator("#watchlist").get_by_role("button", name="Next", exact=True).click()
    paper = print_page()
    assert len(re.findall(r"s\d\d · Science", paper)) == 40
    assert "Courses that may lose" not in paper and "How far to trust" not in paper
    assert list_ids(page)[0] == "s15"

    page.get_by_label("Search students").fill("lukasz")
    choose(page, LONG_NAME)
    paper = print_page()
    assert paper.strip().startswith(LONG_NAME) and "ZOOLOGY" in paper and "Whom to contact" not in paper
