"""Brings the published list into line with who looks after whom, without waiting for the next one."""

from psycopg2 import sql

from studpred.pipeline.publish import PUBLISH_LOCK
from studpred.settings import Settings
from studpred.warehouse.database import Database
from studpred.warehouse.planner import avoid_loops, avoid_merge_joins


def follow_staffing(warehouse: Database, settings: Settings) -> None:
    """Call it once a change to `students` or `staff` is committed. No risk changes: only advisers and places."""
    with warehouse.lock(PUBLISH_LOCK), warehouse.transaction():
        as_of = warehouse.fetch_value("reporting/publish:newest_list")
        if not as_of:
            return
        if changed := warehouse.fetch("reporting/staffing:changed_advisers"):
            student_ids, adviser_ids, adviser_names = map(list, zip(*changed, strict=True))
            for schema, name in warehouse.fetch("reporting/staffing:tables"):
                warehouse.execute(
                    "reporting/staffing:name_advisers",
                    table=sql.Identifier(schema, name),
                    student_ids=student_ids,
                    adviser_ids=adviser_ids,
                    adviser_names=adviser_names,
                )
        avoid_merge_joins(warehouse)
        with avoid_loops(warehouse):
            warehouse.execute("publish/places", as_of=as_of, **settings.watchlist.model_dump())
