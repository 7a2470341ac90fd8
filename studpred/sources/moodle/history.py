"""Keeps what has been loaded with its course, when the course turns out to serve another offering."""

from collections.abc import Collection
from dataclasses import replace
from datetime import date
from typing import Any

from psycopg2 import sql

from studpred.ingest.datasets import DATASETS
from studpred.ingest.description import Kind
from studpred.ingest.renames import move_offerings
from studpred.ingest.staging import list_columns
from studpred.sources.moodle.runs import OfferingKey, Run
from studpred.sources.moodle.site import MoodleSite
from studpred.warehouse.database import Database

BY_ASSESSMENT = ("assessments", "extensions", "submissions", "marks")
BY_OFFERING = (*BY_ASSESSMENT, "enrolments", "results", "attendance", "activities", "activity")


class History:
    """Moodle purges its log and deletes leavers' marks, so rows are moved where they can be, not read again."""

    def __init__(
        self, warehouse: Database, site: MoodleSite, datasets: Collection[str], log_start: date
    ) -> None:
        self.warehouse, self.site, self.datasets, self.log_start = warehouse, site, datasets, log_start

    def follow(self, held: list[Run], runs: list[Run]) -> tuple[list[Run], set[OfferingKey]]:
        """Returns the held runs under their present offerings, and the offerings that must be read again."""
        planned, kept = {run.key for run in runs}, {run.key: run for run in held}
        changed: set[OfferingKey] = set()
        for old in (run for run in held if run.key not in planned):
            del kept[old.key]
            heirs = [run for run in runs if run.course_id == old.course_id and run.key not in kept]
            heir = min(heirs, key=lambda run: abs(run.start_date - old.start_date), default=None)
            is_shared = any(run.offering == old.offering for run in (*kept.values(), *runs))
            if is_shared:
                self._move_part(old, heir)
                changed.add(old.offering)
            else:
                self._move_whole(old, heir)
                if heir:
                    kept[heir.key] = replace(old, term_code=heir.term_code, course_code=heir.course_code)
            changed.update([heir.offering] if heir else [])
        return list(kept.values()), changed

    def _move_whole(self, old: Run, heir: Run | None) -> None:
        """What student records have taken over is theirs to give."""
        for name in BY_OFFERING:
            self._move(name, old, heir if name in self.datasets else None, sql.SQL("true"))
        self._execute("move_seats", old, heir, stay_counted=True)
        self.drop_offering(old)
        is_gone = not self.warehouse.fetch("sources/moodle/history:offering", offering=old.offering)
        if heir and is_gone and not heir.is_own:  # it was a rename, so contacts and past risks follow too
            move_offerings(self.warehouse, {old.offering: heir.offering})

    def _move_part(self, old: Run, heir: Run | None) -> None:
        """Other courses serve the old offering, and only the gradebook's rows say which course they are from."""
        item_ids = [str(row.id) for row in self.site.fetch("site:item_ids", course_id=old.course_id)]
        is_chosen = self.warehouse.render("sources/moodle/history:is_of_items", item_ids=item_ids)
        for name in BY_ASSESSMENT:
            self._move(name, old, heir, sql.SQL(is_chosen))
        self._execute("move_seats", old, heir, stay_counted=False)
        self.recount_views(old)

    def _move(self, name: str, old: Run, heir: Run | None, is_chosen: sql.SQL) -> None:
        dataset = DATASETS[name]
        rest = dataset.key[2:]
        self._execute(
            "move_rows",
            old,
            heir,
            table=dataset.core_table,
            is_chosen=is_chosen,
            can_repeat=dataset.kind is Kind.EVENTS,
            held_key=list_columns(rest, "held"),
            other_key=list_columns(rest, "other"),
        )

    def drop_offering(self, run: Run) -> None:
        """If Moodle made it, it goes, so that nobody is scored in it."""
        self._execute("drop_offering", run)

    def recount_views(self, run: Run) -> None:
        """Has the offering's views read again, as far back as the log has whole days."""
        self._execute("recount_views", run)

    def trim_views(self, run: Run) -> None:
        self._execute("trim_views", run, from_date=run.from_date, until_date=run.until_date)

    def _execute(self, query: str, run: Run, heir: Run | None = None, **parameters: Any) -> None:
        self.warehouse.execute(
            f"sources/moodle/history:{query}",
            course_id=run.course_id,
            offering=run.offering,
            new_term=heir and heir.term_code,
            new_course=heir and heir.course_code,
            log_start=self.log_start,
            **parameters,
        )
