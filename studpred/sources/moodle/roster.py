"""Keeps the warehouse's record of which course served which offering, and of who was in it."""

import json
from dataclasses import asdict
from datetime import date, timedelta
from typing import Any

from psycopg2 import sql

from studpred.ingest.datasets import DATASETS
from studpred.ingest.feed import list_queries
from studpred.ingest.load import Load
from studpred.sources.moodle.names import Course
from studpred.sources.moodle.runs import FOREVER, Link, Offering, OfferingKey, Planner, Run, Term
from studpred.sources.moodle.site import Site

NAMES_SHOWN = 10
BY_STUDENT = ("enrolments", "results", "extensions", "submissions", "marks", "activity")


class Roster:
    def __init__(self, load: Load, site: Site) -> None:
        self.load, self.site, settings = load, site, load.settings
        # What a student records system gives, Moodle does not add to.
        self.recorded = {
            name for source in settings.sources.values() for name in list_queries(source.queries)
        }
        self.parameters: dict[str, Any] = {
            "as_of": load.as_of,
            "census_days": settings.campus.census_days,
            "settle_days": settings.moodle.settle_days,
            "pass_mark": settings.grading.pass_mark,
            "has_register": "students" in self.recorded,
            "has_enrolments": "enrolments" in self.recorded,
        }
        self.notes: list[str] = []
        self.last_date: date | None = self.fetch("last_date")[0][0]
        self.parameters["has_history"] = self.last_date is not None
        self.parameters["due_seats"] = sql.SQL(self.render("due_seats"))

    def render(self, query: str, /, **parameters: Any) -> str:
        return self.load.warehouse.render(f"sources/moodle/roster:{query}", **self.parameters | parameters)

    def fetch(self, query: str, /, **parameters: Any) -> list[Any]:
        return self.load.warehouse.fetch(f"sources/moodle/roster:{query}", **self.parameters | parameters)

    def execute(self, query: str, /, **parameters: Any) -> None:
        self.load.warehouse.execute(f"sources/moodle/roster:{query}", **self.parameters | parameters)

    def update(self) -> None:
        """Plans the runs, marks those to be read tonight, and brings their seats up to date."""
        from studpred.warehouse.frames import read_frame, write_frame

        courses = {row.id: Course(*row) for row in self.site.fetch("site:courses")}
        held = {run.key: run for run in (Run(*row) for row in self.fetch("runs"))}
        runs = self._plan(list(courses.values()), list(held.values()))
        if self.last_date and not self.load.is_thorough:
            since = self.last_date - timedelta(days=self.load.settings.quality.overlap_days)
            regraded = {row.id for row in self.site.fetch("site:regraded_courses", since=since)}
        else:
            since, regraded = date.min, set()

        unread = [run for run in runs if run.key not in held or _is_wider(run, held[run.key])]
        dropped = {held[key].offering for key in held.keys() - {run.key for run in runs}}
        reread = dropped | {run.offering for run in unread if run.key in held}
        wanted = reread | {run.offering for run in unread}
        wanted |= {
            run.offering
            for run in runs
            if self._is_showing(run, courses.get(run.course_id))
            and (run.course_id in regraded or self._find_settled_date(run) >= since)
        }
        due = {run for run in runs if run.offering in wanted and run.course_id in courses}
        rows = [{**asdict(run), "is_due": run in due} for run in runs]
        self.execute("save_runs", runs=json.dumps(rows, default=str))
        self._forget(dropped, reread)
        for run in runs:
            if run.key in held and _is_wider(held[run.key], run):
                self.execute("trim_activity", **asdict(run))

        with self.site.database.watch():
            stays = read_frame(
                self.site.database,
                "sources/moodle/site:stays",
                **self.site.parameters,
                student_id_field=sql.Identifier(self.load.settings.moodle.student_id_field),
                courses=sorted({run.course_id for run in due}),
                new_courses=sorted({run.course_id for run in unread}),
                since=since,
            )
        self.execute("create_stays")
        write_frame(self.load.warehouse, "pg_temp.moodle_stay", stays)
        self.execute("update_seats")

    def match_students(self) -> None:
        """Call it once the identities are merged. When an account's id is corrected, its rows follow."""
        if self.fetch("match_seats")[0][0]:
            for name in BY_STUDENT:
                self.execute("move_rows", table=DATASETS[name].core_table, can_repeat=name == "activity")
            self.execute("finish_move")

    def _plan(self, courses: list[Course], held: list[Run]) -> list[Run]:
        planner = Planner(
            self.load.settings.moodle,
            [Term(*row) for row in self.fetch("terms")],
            [Offering(*row) for row in self.fetch("offerings")],
            [Link(*row) for row in self.fetch("links")],
            held,
            has_records="offerings" in self.recorded,
            today=self.last_date or self.load.as_of,
        )
        plan = planner.plan(courses)
        for reason, names in plan.set_aside.items():
            shown = ", ".join(names[-NAMES_SHOWN:]) + (" and others" if len(names) > NAMES_SHOWN else "")
            self.notes.append(
                f"{len(names):,} course(s) with students ({shown}) are set aside: they {reason}"
            )
        return plan.runs

    def _is_showing(self, run: Run, course: Course | None) -> bool:
        """False once the course holds a later class's work in place of this run's."""
        if course is None:
            return False
        is_over = run.end_date < (self.last_date or self.load.as_of)
        is_replaced = run.is_past_by(course.start_date) and (is_over or run.until_date != FOREVER)
        return not is_replaced

    def _find_settled_date(self, run: Run) -> date:
        return min(run.until_date, run.end_date + timedelta(days=self.load.settings.moodle.settle_days))

    def _forget(self, dropped: set[OfferingKey], reread: set[OfferingKey]) -> None:
        """Clears what was loaded under a mapping that has since been corrected."""
        if dropped:
            for name in (*BY_STUDENT, "assessments", "activities", "offerings"):
                self.execute("forget", table=DATASETS[name].core_table, offerings=tuple(dropped))
            self.execute("forget", table=sql.Identifier("core", "fingerprints"), offerings=tuple(dropped))
            self.execute("forget_seats", offerings=tuple(dropped))
        if reread:
            first_date = self.site.fetch("site:log_start")[0].first_date
            self.execute("uncount_seats", offerings=tuple(reread), first_date=first_date)


def _is_wider(run: Run, other: Run) -> bool:
    return run.from_date < other.from_date or run.until_date > other.until_date
