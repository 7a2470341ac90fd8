"""Keeps the warehouse's record of which course served which offering, and of who was in it."""

import json
from collections.abc import Collection
from datetime import date, timedelta
from typing import Any

from psycopg2 import sql

from studpred.ingest.datasets import DATASETS
from studpred.ingest.load import Load
from studpred.sources.moodle.ends import add_signs
from studpred.sources.moodle.history import History
from studpred.sources.moodle.names import Course, list_names
from studpred.sources.moodle.runs import FOREVER, Link, Offering, OfferingKey, Planner, Run, Term
from studpred.sources.moodle.site import MoodleSite

BY_STUDENT = ("enrolments", "results", "extensions", "submissions", "marks", "attendance", "activity")
SAMPLE_COURSES = 50


class Roster:
    def __init__(self, load: Load, site: MoodleSite, datasets: Collection[str]) -> None:
        """`datasets` are those that Moodle supplies. Student records give the rest."""
        self.load, self.site, self.datasets, settings = load, site, datasets, load.settings
        self.parameters: dict[str, Any] = {
            "as_of": load.as_of,
            "change_date": load.change_date,
            "census_days": settings.campus.census_days,
            "settle_days": settings.moodle.settle_days,
            "pass_mark": settings.grading.pass_mark,
            "has_register": "students" not in datasets,
            "has_enrolments": "enrolments" not in datasets,
            "log_start": site.fetch("log:start")[0].first_date or date.max,
        }
        self.notes = site.report_gaps()
        self.last_date: date | None = self.fetch("last_date")[0][0]
        self.since = date.min  # what Moodle did before this day has been read
        if self.last_date and not load.is_thorough:
            self.since = self.last_date - timedelta(days=settings.quality.overlap_days)
        self.due_offerings: set[OfferingKey] = set()
        self.sample: list[int] = []  # the only courses whose work a quick check reads
        self.parameters |= {"has_history": self.last_date is not None, "since": self.since}
        for part in ("due_seats", "due_runs", "is_on_list"):
            self.parameters[part] = sql.SQL(self.render(part))

    def render(self, query: str, /, **parameters: Any) -> str:
        return self.load.warehouse.render(f"sources/moodle/roster:{query}", **self.parameters | parameters)

    def fetch(self, query: str, /, **parameters: Any) -> list[Any]:
        return self.load.warehouse.fetch(f"sources/moodle/roster:{query}", **self.parameters | parameters)

    def execute(self, query: str, /, **parameters: Any) -> None:
        self.load.warehouse.execute(f"sources/moodle/roster:{query}", **self.parameters | parameters)

    def update(self) -> None:
        """Plans the runs, marks those to be read tonight, and brings their seats up to date."""
        held = [Run(*row) for row in self.fetch("runs")]
        courses = self._read_courses(held)
        runs = self._plan(courses, held)
        unread, wanted = self._follow(held, runs)
        showing = [run for run in runs if self._is_showing(run, courses.get(run.course_id))]
        wanted |= {run.offering for run in self._choose_runs(showing, set(held))}
        due = {
            run
            for run in runs
            if run.offering in wanted and run.course_id in courses and not run.is_set_aside
        }
        due_ids, unread_ids = {run.course_id for run in due}, {run.course_id for run in unread}
        since = self.since
        if self.load.is_quick and (one_in := len(due_ids) // SAMPLE_COURSES) > 1:
            self.sample = sorted(due_ids)[::one_in]
            # What Moodle adds to the register must be whole, since other sources refer to it.
            if not {"offerings", "students", "enrolments"} & set(self.datasets):
                due_ids, unread_ids, since = set(self.sample), set(self.sample), self.load.as_of
        rows = [{**vars(run), "is_due": run in due and run.course_id in due_ids} for run in runs]
        self.due_offerings = {run.offering for run in due}
        self.execute("save_runs", runs=json.dumps(rows, default=str))
        self._update_seats(due_ids, unread_ids, since)
        self._close_runs()

    def keep_to_sample(self) -> None:
        if self.sample:
            self.execute("keep_to_sample", courses=self.sample)

    def _choose_runs(self, runs: list[Run], held: set[Run]) -> list[Run]:
        """Each is read nightly until its results are in, then when it changes, and once settled when regraded."""
        if self.since == date.min:
            return runs
        marking = timedelta(days=3 * self.load.settings.quality.result_lag_days)
        unsettled = [run for run in runs if self._find_settled_date(run) >= self.since]
        live_ids = {
            run.course_id for run in unsettled if run.end_date + marking >= self.since or run not in held
        }
        live_ids |= {row.course_id for row in self.fetch("unmatched_courses")}
        resting_ids = sorted({run.course_id for run in unsettled} - live_ids)
        changed_ids = {
            row.id for row in self.site.fetch("site:changed_courses", since=self.since, resting=resting_ids)
        }
        live = [run for run in unsettled if run.course_id in live_ids]
        return live + [run for run in runs if run.course_id in changed_ids]

    def _read_courses(self, held: list[Run]) -> dict[int, Course]:
        courses = [Course(*row) for row in self.site.fetch("site:courses")]
        if "offerings" in self.datasets:
            busy_dates = {
                run.course_id: run.busy_date for run in held if run.busy_date and run.until_date == FOREVER
            }
            courses = add_signs(self.site, courses, busy_dates, self.since, self.load.as_of)
        return {course.id: course for course in courses}

    def _follow(self, held: list[Run], runs: list[Run]) -> tuple[list[Run], set[OfferingKey]]:
        """Fits what was loaded to tonight's runs. Returns those with a past to read, and the offerings to read."""
        history = History(self.load.warehouse, self.site, self.datasets, self.parameters["log_start"])
        held, changed = history.follow(held, runs)
        before = {run.key: run for run in held}
        unread = [run for run in runs if run.key not in before]
        for run in (run for run in runs if run.key in before):
            old = before[run.key]
            if run.is_set_aside and old.is_own:
                history.drop_offering(run)
            elif not run.is_set_aside and (old.is_set_aside or _is_wider(run, old)):
                history.recount_views(run)
                unread.append(run)
            elif _is_wider(old, run):
                history.trim_views(run)
        return unread, changed | {run.offering for run in unread}

    def _update_seats(self, course_ids: set[int], unread_ids: set[int], since: date) -> None:
        from studpred.warehouse.frames import read_frame, write_frame

        with self.site.database.watch():
            stays = read_frame(
                self.site.database,
                "sources/moodle/site:stays",
                **self.site.parameters,
                student_id_field=sql.Identifier(self.load.settings.moodle.student_id_field),
                courses=sorted(course_ids),
                new_courses=sorted(unread_ids),
                since=since,
            )
        self.execute("create_stays")
        write_frame(self.load.warehouse, "pg_temp.moodle_stay", stays)
        self.execute("update_seats")
        if unread_ids:
            self.execute("analyze_seats")

    def _close_runs(self) -> None:
        """Enrolment tables caught half refreshed must not end the term."""
        closed = self.fetch("close_runs")
        if not closed:
            return
        self._note([run.name for run in closed], "have ended early, since their students left together")
        emptied = [run.class_size for run in closed if run.is_emptied]
        quality, lost = self.load.settings.quality, sum(emptied)
        if self.last_date and not self.sample and len(emptied) > 1 and lost > quality.tolerated_rows:
            total = self.fetch("count_running_seats")[0][0]
            if lost > quality.unenrolled_share * total:
                self.load.hold_back(
                    f"{lost:,} of {total:,} students of running courses have left, whole classes at once. "
                    "See whether Moodle's enrolments are being refreshed, and run the load again."
                )

    def match_students(self) -> None:
        """Call it once the identities are merged. When an account's id is corrected, its rows follow."""
        if self.fetch("match_seats")[0][0]:
            for name in BY_STUDENT:
                self.execute("move_rows", table=DATASETS[name].core_table, can_repeat=name == "activity")
            self.execute("finish_move")

    def _plan(self, courses: dict[int, Course], held: list[Run]) -> list[Run]:
        planner = Planner(
            self.load.settings.moodle,
            [Term(*row) for row in self.fetch("terms")],
            [Offering(*row) for row in self.fetch("offerings")],
            [Link(*row) for row in self.fetch("links")],
            held,
            has_records="offerings" not in self.datasets,
            today=self.last_date or self.load.as_of,
            as_of=self.load.as_of,
            translate=self.load.renames.translate,
        )
        plan = planner.plan(list(courses.values()))
        for reason, names in plan.set_aside.items():
            self._note(names, f"are set aside: they {reason}")
        own_ids = {run.course_id for run in plan.runs if run.is_own}
        if doubted := [
            course.short_name
            for course in courses.values()
            if course.id in own_ids and course.has_students and course.is_end_in_doubt(self.load.as_of)
        ]:
            self._note(
                doubted,
                "have Moodle's default end date, a year on, so their end is judged from their term and their "
                "activity. Set the course end date in Moodle",
            )
        return plan.runs

    def _note(self, names: list[str], text: str) -> None:
        self.notes.append(f"{len(names):,} course(s) with students ({list_names(names)}) {text}")

    def _is_showing(self, run: Run, course: Course | None) -> bool:
        """False once the course holds a later class's work in place of this run's."""
        if course is None:
            return False
        is_over = run.end_date < (self.last_date or self.load.as_of)
        is_replaced = run.is_past_by(course.start_date) and (is_over or run.until_date != FOREVER)
        return not is_replaced

    def _find_settled_date(self, run: Run) -> date:
        return min(run.until_date, run.end_date + timedelta(days=self.load.settings.moodle.settle_days))


def _is_wider(run: Run, other: Run) -> bool:
    return run.from_date < other.from_date or run.until_date > other.until_date
