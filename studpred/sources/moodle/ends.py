"""Finds when teaching really ends in a course that has kept Moodle's default end, a year after its start."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import date, timedelta
from statistics import median_low

from psycopg2 import sql

from studpred.sources.moodle.names import Course
from studpred.sources.moodle.site import MoodleSite

# Longer than a winter break.
QUIET = timedelta(days=35)
# A class finishes off for this long after its term.
WINDING_DOWN = timedelta(days=30)


def find_ends(courses: list[Course], term_end: date | None, as_of: date) -> dict[int, date | None]:
    """For the courses of one term. Its end, unless given, is the usual one among them."""
    term_end = term_end or _find_usual(course.end_date for course in courses if not course.has_default_end)
    ends = {course.id: _find_end(course, term_end, as_of) for course in courses}
    term_end = term_end or _find_usual(ends.values())
    return {course_id: end or term_end for course_id, end in ends.items()}


def _find_usual(ends: Iterable[date | None]) -> date | None:
    known = [end for end in ends if end]
    return median_low(known) if known else None


def _find_end(course: Course, term_end: date | None, as_of: date) -> date | None:
    """In place of a default: the term's end while nothing tells against it, or else the day the class fell quiet."""
    start, end = course.start_date, course.end_date
    if not (course.has_default_end and start and end):
        return end
    last_sign = max(day for day in (start, course.last_deadline, course.busy_date) if day)
    if term_end and start < term_end and last_sign <= term_end + WINDING_DOWN:
        return max(term_end, course.last_deadline or term_end)
    return min(last_sign, end) if start < last_sign <= as_of - QUIET else end


def add_signs(
    site: MoodleSite, courses: list[Course], held: dict[int, date], since: date, as_of: date
) -> list[Course]:
    """Gives those with a default end their last deadline and busy date. `held` has the busy dates before `since`."""
    doubted = {course.id: course for course in courses if course.has_default_end and course.start_date}
    if not doubted:
        return courses
    item = sql.SQL(site.render("coursework:item"))
    deadlines = dict(site.fetch("coursework:last_deadlines", item=item, courses=list(doubted)))
    busy = {course.id: held.get(course.id, course.start_date) for course in doubted.values()}
    unseen = [course_id for course_id in doubted if course_id not in held]
    running = [
        course.id for course in doubted.values() if course.id in held and course.is_end_in_doubt(since)
    ]
    # A week is judged whole.
    for course_ids, first_date in ((unseen, date.min), (running, since - timedelta(days=since.weekday()))):
        busy |= dict(site.fetch("log:busy_dates", courses=course_ids, since=first_date, as_of=as_of))
    return [
        replace(course, last_deadline=deadlines.get(course.id), busy_date=busy.get(course.id))
        for course in courses
    ]
