"""Late, wrong, purged and missing events."""

import pytest

from studpred.errors import HeldBack, StudpredError
from studpred.pipeline.reconcile import reconcile
from studpred.quality.volume import find_outages
from tests.ingest.college import assert_rows_add_up, day
from tests.support import query


@pytest.fixture(autouse=True)
def offer_swipes(request):
    if "college" in request.fixturenames:
        request.getfixturevalue("college").offer("swipes")


@pytest.fixture
def busy_college(college):
    """Five weeks of 100 swipes a day, loaded up to Monday."""
    college.run(
        """INSERT INTO swipes (student_id, place, occurred_at)
        SELECT '007', 'library', %s::date - age + time '12:00'
        FROM generate_series(0, 35) AS age, generate_series(1, 100)""",
        day(0),
    )
    college.load(0)
    return college


def list_unknown_days(college, last):
    covered = college.read("SELECT covered_date FROM core.coverage WHERE dataset = 'swipes'")
    return [number for number in range(-35, last + 1) if day(number) not in covered]


def test_a_swipe_dated_2099_moves_no_watermark_and_is_taken_once_corrected(college):
    college.swipe(day(0))
    college.swipe("2099-01-01")
    college.load(0)
    college.swipe(day(1))
    college.load(1)
    assert college.count_swipes() == 2
    assert college.read("SELECT reason FROM quarantine.rows") == ["it is dated in the future"]

    college.run("UPDATE swipes SET occurred_at = %s WHERE event_id = 2", day(1))
    college.load(2)
    assert college.count_swipes() == 3
    assert not college.read("SELECT 1 FROM quarantine.rows")


def test_a_student_who_turns_up_later_gets_their_swipes_though_the_source_has_purged_them(college):
    for number in (-30, 0):
        college.swipe(day(number), 2, student="new")
        college.swipe(day(number))
    college.load(0)
    assert college.count_swipes() == 2

    college.run("INSERT INTO students VALUES ('new'); DELETE FROM swipes")
    college.load(1)
    summary = reconcile(college.warehouse, college.settings, day(2))

    assert college.count_swipes() == 6
    assert "dropped events of 2 days" in summary
    assert not college.read("SELECT 1 FROM quarantine.rows")
    assert_rows_add_up(college.warehouse)


def test_reconciling_finds_what_came_too_late_for_ids_that_do_not_grow(college):
    college.offer(swipes="SELECT md5(event_id::text) AS event_id, student_id, place, occurred_at FROM swipes")
    college.swipe(day(-20), 5)
    college.load(0)
    college.swipe(day(-20))
    college.swipe(day(-6))
    college.load(1)
    assert college.count_swipes() == 6

    assert "1 events had arrived too late" in reconcile(college.warehouse, college.settings, day(1))
    college.load(2)
    assert college.count_swipes() == 7


@pytest.mark.parametrize(
    "time",
    ["occurred_at", "occurred_at AT TIME ZONE 'Europe/London'", "extract(epoch FROM occurred_at)::bigint"],
)
def test_days_and_hours_are_campus_ones_across_the_clock_change(college, time):
    college.offer(swipes=f"SELECT event_id, student_id, place, {time} AS occurred_at FROM swipes")
    for moment in ("03-29 23:30", "03-30 00:30", "03-30 01:30", "03-30 22:59", "03-30 23:00"):
        college.swipe(f"2025-{moment}Z")

    for night in (35, 36):  # the first overlap begins at the last of them
        college.load(night)

    assert college.read(
        "SELECT to_char(event_date, 'DD'), event_hour, event_count FROM core.hourly_swipes ORDER BY 1, 2"
    ) == [("29", 23, 1), ("30", 0, 1), ("30", 2, 1), ("30", 23, 1), ("31", 0, 1)]


def test_a_join_that_multiplies_events_is_refused(college):
    college.offer(swipes="SELECT swipes.* FROM swipes, offerings")
    college.swipe(day(0))
    with pytest.raises(StudpredError, match="event_id of swipes is missing or repeated"):
        college.load(0)


def test_an_erased_student_never_comes_back_but_their_card_can_pass_on(college):
    college.offer("identities")
    college.run(
        "INSERT INTO identities VALUES ('college', 'card', '007', NULL), ('college', 'card', 'NA', %s)",
        day(0),
    )
    for number in (-20, -1, 0):
        college.swipe(day(number), student="card")
    query(college.warehouse, "INSERT INTO core.erasures VALUES (core.digest_id('', '007'))")

    college.load(0)

    assert college.read("SELECT student_id FROM core.students ORDER BY 1") == ["3", "NA"]
    assert college.read("SELECT student_id, event_count FROM core.hourly_swipes") == [("NA", 1)]
    assert not college.read("SELECT 1 FROM quarantine.rows")
    assert college.read_report("swipes").rows_filtered == 2


def test_silence_on_a_teaching_day_holds_the_source_back_until_it_is_accepted(busy_college, run_studpred):
    college = busy_college
    college.swipe(day(1), 3)
    with pytest.raises(HeldBack, match="3 events on 2025-03-04, where comparable days had about 100"):
        college.load(1)
    report = college.read_report("swipes")
    assert (report.status, report.last_good_date, college.count_swipes()) == ("held_back", day(0), 3600)

    assert run_studpred("accept-quiet", day(1), "--reason", "strike").returncode == 0
    college.load(1)
    assert (college.count_swipes(), list_unknown_days(college, 1)) == (3603, [])


def test_the_same_silence_in_a_holiday_is_fine(busy_college):
    busy_college.options["campus"]["holidays"] = [{"start_date": day(1), "end_date": day(4)}]
    busy_college.load(4)
    assert list_unknown_days(busy_college, 4) == []


def test_a_feed_that_recovers_is_let_in_and_its_gap_is_unknown_until_filled(busy_college):
    college = busy_college
    college.swipe(day(9), 100)
    assert "those days count as unknown" in college.load(9)
    assert list_unknown_days(college, 9) == list(range(1, 9))

    college.swipe(day(1), 100)
    college.load(9)
    assert list_unknown_days(college, 9) == list(range(2, 9))


def test_a_quiet_night_is_not_held_back_by_a_usual_nights_visitors(busy_college):
    busy_college.options["quality"] = {"tolerated_rows": 0}
    busy_college.swipe(day(1), 26)
    busy_college.swipe(day(1), 4, student="visitor")
    busy_college.load(1)
    busy_college.swipe(day(2), 60, student="visitor")
    with pytest.raises(HeldBack, match="60 of 60 rows of swipes are bad"):
        busy_college.load(2)


def judge(events, enrolments, quiet=()):
    days = [day(number) for number in range(len(events))]
    outages = find_outages(
        days,
        dict(zip(days, events, strict=True)),
        dict(zip(days, enrolments, strict=True)),
        {*map(day, quiet)},
        0.2,
    )
    return [days.index(unknown) for outage in outages for unknown in outage.days]


def test_comparable_days_have_the_same_weekday_and_allow_for_class_sizes():
    week = [900] * 5 + [60, 0]
    assert judge(week * 6, [100] * 42) == []
    assert judge(week * 5 + [60] * 2, [100] * 37) == [35, 36]
    assert judge(week * 5 + [60] * 2, [100] * 35 + [8] * 2) == []


def test_a_thin_feed_is_judged_over_several_days():
    assert judge([10] * 28 + [0] * 3, [100] * 31) == []
    assert judge([10] * 28 + [0] * 6, [100] * 34) == list(range(28, 34))


def test_an_outage_lasts_through_a_holiday_and_never_becomes_the_norm():
    assert judge([100] * 28 + [0] * 70, [9] * 30 + [0] * 10 + [9] * 58) == list(range(28, 98))


def test_a_lasting_fall_becomes_the_norm_once_accepted():
    assert judge([1000] * 35 + [100] * 35, [9] * 70, quiet=range(35, 56)) == []


def test_an_accepted_closure_does_not_make_silence_the_norm():
    assert judge([1000] * 35 + [0] * 23, [9] * 58, quiet=range(35, 56)) == [56, 57]


def test_a_tiny_summer_session_does_not_raise_what_autumn_is_held_to():
    assert judge([5000] * 35 + [200_000] * 7, [100] * 35 + [40_000] * 7) == []
