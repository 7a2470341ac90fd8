"""Decides which offerings each Moodle course serves, and between which dates. Needs no database."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from typing import NamedTuple

from studpred.settings.moodle import Moodle
from studpred.sources.moodle.ends import find_ends
from studpred.sources.moodle.names import Course, drop_term, find_codes, read_pattern, simplify

DAY = timedelta(days=1)
OPENS_EARLY = timedelta(days=28)  # students look round a course before it starts
SAME_TERM = timedelta(days=30)  # courses that start this close together are in one term
FOREVER = date(9999, 1, 1)
OfferingKey = tuple[str, str]


class Term(NamedTuple):
    term_code: str
    start_date: date
    end_date: date


class Offering(NamedTuple):
    term_code: str
    course_code: str
    start_date: date
    end_date: date
    is_recorded: bool  # by student records, not by Moodle or a gradebook


class Link(NamedTuple):
    moodle_course: str
    term_code: str
    course_code: str
    valid_from: date | None
    valid_until: date | None


@dataclass(frozen=True)
class Run:
    """A row of `core.moodle_runs`."""

    course_id: int
    term_code: str
    course_code: str
    start_date: date
    end_date: date
    from_date: date = date.min
    until_date: date = FOREVER
    title: str | None = None
    pass_mark: float | None = None
    is_own: bool = False
    is_set_aside: bool = False
    busy_date: date | None = None

    @property
    def offering(self) -> OfferingKey:
        return self.term_code, self.course_code

    @property
    def key(self) -> tuple[int, str, str]:
        return self.course_id, *self.offering

    def is_past_by(self, start_date: date | None) -> bool:
        """A start in the second half of this run, or after it, is another class's and no correction."""
        return start_date is not None and start_date > self.start_date + (self.end_date - self.start_date) / 2


@dataclass
class RunPlan:
    runs: list[Run] = field(default_factory=list)
    set_aside: defaultdict[str, list[str]] = field(default_factory=lambda: defaultdict(list))  # by reason


class Planner:
    """A link settles a course. Failing that its name does, and without student records it is its own offering.

    A run that is over stays as it was, whatever later becomes of its course.
    """

    def __init__(
        self,
        settings: Moodle,
        terms: list[Term],
        offerings: list[Offering],
        links: list[Link],
        held: list[Run],
        *,
        has_records: bool,
        today: date,
        as_of: date | None = None,
        translate: Callable[[str, str], OfferingKey] = lambda *key: key,
    ) -> None:
        """`today` is the date of the load that left `held`, and `as_of` that of this one.

        `translate` gives an offering's present codes, where its term or course has been merged into another.
        """
        self.as_of, self.translate = as_of or today, translate
        self.pattern, self.has_records, self.today = settings.course_pattern, has_records, today
        self.terms = terms
        self.offerings = {(offering.term_code, offering.course_code): offering for offering in offerings}
        self.recorded: defaultdict[str, list[Offering]] = defaultdict(list)
        for offering in offerings:
            if offering.is_recorded:
                self.recorded[simplify(offering.course_code)].append(offering)
        self.term_codes = {simplify(term.term_code) for term in terms}
        self.links: defaultdict[str, list[Link]] = defaultdict(list)
        for link in links:
            self.links[link.moodle_course].append(link)
        self.held: defaultdict[int, list[Run]] = defaultdict(list)
        for run in held:
            self.held[run.course_id].append(run)
        own = [run for run in held if run.is_own]
        self.taken = {run.offering: run.course_id for run in own}
        self.term_starts = {run.term_code: run.start_date for run in sorted(own, key=_order, reverse=True)}
        self.term_starts |= {term.term_code: term.start_date for term in terms}

    def plan(self, courses: list[Course]) -> RunPlan:
        plan = RunPlan()
        links = {course.id: self._find_links(course) for course in courses}
        current = {course.id: self._match(course, links[course.id]) for course in courses}
        if not self.has_records:
            current |= self._make_own([course for course in courses if not current[course.id]])
        for course in courses:
            runs = current[course.id]
            earlier = [self._review(run) for run in self.held[course.id] if self._is_kept(run, runs)]
            plan.runs += self._divide_time(earlier + runs, links[course.id])
            is_served = runs or not all(
                run.is_set_aside or run.is_past_by(course.start_date) for run in earlier
            )
            if course.has_students and not is_served:
                plan.set_aside[self._explain(course)].append(course.short_name)
        plan.runs += [
            self._review(run)
            for course_id, runs in self.held.items()
            if course_id not in current
            for run in runs
        ]
        return plan

    def _find_links(self, course: Course) -> dict[OfferingKey, Link]:
        # One course's ID number can be another's numeric id, so a name comes first.
        named = self.links.get(course.short_name, []) + self.links.get(course.id_number, [])
        return {
            (link.term_code, link.course_code): link for link in named or self.links.get(str(course.id), [])
        }

    def _match(self, course: Course, links: dict[OfferingKey, Link]) -> list[Run]:
        offerings = [self.offerings[key] for key in links if key in self.offerings] or self._match_name(
            course
        )
        return [Run(course.id, *offering[:4]) for offering in offerings]

    def _match_name(self, course: Course) -> list[Offering]:
        if self.pattern:
            groups = read_pattern(course, self.pattern)
            codes = {simplify(groups.get("course", ""))}
            terms = {simplify(groups["term"])} if "term" in groups else set()
        else:
            names = (course.id_number, course.short_name)
            codes = {code for name in names for code in find_codes(name, self.recorded)}
            terms = {code for name in names for code in find_codes(name, self.term_codes)}
        matched = []
        for code in sorted(codes):
            offerings = self.recorded.get(code, [])
            if terms:
                matched += [offering for offering in offerings if simplify(offering.term_code) in terms]
            elif start := course.start_date:
                nearest = min(offerings, key=lambda one: abs(one.start_date - start), default=None)
                if nearest and abs(nearest.start_date - start) <= 2 * SAME_TERM:
                    matched.append(nearest)
        return matched

    def _make_own(self, courses: list[Course]) -> dict[int, list[Run]]:
        started = sorted((course.start_date, course.id, course) for course in courses if course.start_date)
        named = [(course, start, self._name_offering(course, start)) for start, _, course in started]
        by_term: defaultdict[str, list[Course]] = defaultdict(list)
        for course, _, (term_code, _) in named:
            by_term[term_code].append(course)
        ends: dict[int, date | None] = {}
        term_ends = {term.term_code: term.end_date for term in self.terms}
        for term_code, members in by_term.items():
            ends |= find_ends(members, term_ends.get(term_code), self.as_of)
        runs = {}
        for course, start, key in named:
            if (end := ends[course.id]) and end >= start:
                own = Run(course.id, *key, start, end, is_own=True, busy_date=course.busy_date)
                runs[course.id] = [replace(own, title=course.title, pass_mark=course.pass_mark)]
        return runs

    def _name_offering(self, course: Course, start: date) -> OfferingKey:
        for run in self.held[course.id]:
            is_same_class = run.start_date <= self.today or abs(run.start_date - start) <= SAME_TERM
            if run.is_own and is_same_class and not run.is_past_by(start) and run.until_date == FOREVER:
                return run.offering
        groups = read_pattern(course, self.pattern) if self.pattern else {}
        term_code = groups.get("term") or self._find_term(start)
        self.term_starts.setdefault(term_code, start)
        # Two classes of one course in one term, or two runs of a short one, need a code each.
        codes = (groups.get("course") or drop_term(course.short_name, start.year), course.short_name)
        keys = [self.translate(term_code, code) for code in codes if code]
        free = (key for key in keys if key not in self.taken)
        key = next(free, self.translate(term_code, f"{course.short_name} {course.id} {start}"))
        self.taken[key] = course.id
        return key

    def _find_term(self, start: date) -> str:
        nearest = min(self.term_starts, key=lambda code: abs(self.term_starts[code] - start), default=None)
        if nearest and abs(self.term_starts[nearest] - start) <= SAME_TERM:
            return nearest
        return f"{start:%Y-%m}"

    def _is_kept(self, run: Run, current: list[Run]) -> bool:
        """Whether a run that the course no longer points to really happened."""
        if run.key in {other.key for other in current} or run.start_date > self.today:
            return False
        # With no other, a course that is only renamed goes on serving its offering.
        return all(run.is_past_by(other.start_date) for other in current)

    def _review(self, run: Run) -> Run:
        """A run is set aside while student records lack its offering, unless it was over before they came."""
        offering = self.offerings.get(run.offering)
        if not run.is_own:
            return replace(run, is_set_aside=offering is None)
        if self.has_records and run.end_date >= self.today:
            return replace(run, is_own=False, is_set_aside=not (offering and offering.is_recorded))
        return run

    def _divide_time(self, runs: list[Run], links: dict[OfferingKey, Link]) -> list[Run]:
        """Runs that start together share the course. A later class takes it over from them."""
        classes: list[list[Run]] = []
        for run in sorted(runs, key=_order):
            if not classes or classes[-1][0].is_past_by(run.start_date):
                classes.append([])
            classes[-1].append(run)
        openings = [group[0].start_date - OPENS_EARLY for group in classes]
        for number, group in enumerate(classes[1:], 1):
            previous_end = max(run.end_date for run in classes[number - 1])
            openings[number] = min(group[0].start_date, max(openings[number], previous_end + DAY))
        for number, group in enumerate(classes):
            given = [links[run.offering].valid_from for run in group if run.offering in links]
            openings[number] = min(filter(None, given), default=openings[number])
        divided = []
        for group, opening, following in zip(classes, openings, [*openings[1:], FOREVER + DAY], strict=False):
            for run in group:
                until = links[run.offering].valid_until if run.offering in links else None
                divided.append(replace(run, from_date=opening, until_date=until or following - DAY))
        return divided

    def _explain(self, course: Course) -> str:
        if self.has_records:
            return "match no offering. List them in course_links, or set course_pattern in [moodle]"
        if not course.start_date:
            return "have no start date. Set it in Moodle"
        return "have no end date, nor does any course of their term. Set it in Moodle, or import the terms"


def _order(run: Run) -> tuple[date, str, str]:
    return run.start_date, *run.offering
