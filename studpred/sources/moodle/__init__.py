"""Reads a Moodle site's own tables, alone or beside student records. docs/moodle.md gives the rules."""

from collections.abc import Iterator

from psycopg2 import sql

from studpred.ingest.feed import Feed
from studpred.ingest.load import Load
from studpred.sources.connections import SourceDatabase
from studpred.sources.moodle.roster import Roster
from studpred.sources.moodle.site import Site

DATASET_NAMES = (
    "terms", "offerings", "students", "identities", "enrolments", "results", "assessments", "extensions",
    "submissions", "marks", "activities", "activity",
)  # fmt: skip
NOTHING = sql.SQL("false")


def list_feeds(load: Load, source: SourceDatabase) -> Iterator[Feed]:
    """Each feed must be merged before the next is asked for."""
    roster = Roster(load, Site(source, load.settings.moodle))
    roster.update()
    yield from _list_register(roster)
    roster.match_students()
    (new_seats,) = roster.fetch("count_seats")
    if "enrolments" not in roster.recorded:
        is_due = sql.SQL(roster.render("is_due"))
        yield Feed("enrolments", roster.render("own_enrolments"), removable=is_due, is_local=True)
    yield from _list_coursework(roster)

    roster.parameters |= roster.fetch("old_views", is_thorough=load.is_thorough)[0]._asdict()
    views = roster.site.render("site:views", condition=sql.SQL("true"))
    yield Feed("activity", views, placement=roster.render("placement", is_refill=False))
    # A student or a whole course can come to count long after its first views were passed over.
    if roster.last_date and new_seats.courses:
        is_seated = sql.SQL(roster.site.render("site:is_seated", **new_seats._asdict()))
        views = roster.site.render("site:views", condition=is_seated)
        yield Feed("activity", views, placement=roster.render("placement", is_refill=True), is_refill=True)


def _list_register(roster: Roster) -> Iterator[Feed]:
    """Moodle only adds to these: a deleted course or account stays in our history."""
    offerings, identities = roster.render("own_offerings"), sql.SQL(roster.render("identities"))
    selects = {}
    if "offerings" not in roster.recorded:
        selects["terms"] = roster.render("own_terms", offerings=sql.SQL(offerings))
        selects["offerings"] = offerings
    if "students" not in roster.recorded:
        selects["students"] = roster.render("own_students", identities=identities)
    for dataset, select in selects.items():
        yield Feed(dataset, select, removable=NOTHING, is_local=True)
    select = roster.render("own_identities", identities=identities)
    yield Feed("identities", select, removable=NOTHING, is_local=True, notes=roster.notes)


def _list_coursework(roster: Roster) -> Iterator[Feed]:
    site, load = roster.site, roster.load
    parameters = roster.fetch("tonight")[0]._asdict()
    parameters |= {"as_of": load.as_of, "lag_days": load.settings.quality.result_lag_days}
    parameters["module_names"] = site.select_module_names()
    for part in ("run", "seat", "piece", "layout", "grade"):
        parameters[part] = sql.SQL(site.render(f"coursework:{part}", **parameters))
    gradebook = site.render("coursework:gradebook_fingerprints", **parameters)
    conditions = {
        "results": ["is_due", "has_no_result"],
        "assessments": ["is_due"],
        **{dataset: ["is_due", "is_on_list"] for dataset in ("extensions", "submissions", "marks")},
        "activities": ["is_due"],
    }
    if "results" in roster.recorded:
        del conditions["results"]
    for dataset, names in conditions.items():
        removable = sql.SQL(" AND ".join(map(roster.render, names)))
        select = site.render(f"coursework:{dataset}", **parameters)
        fingerprints = gradebook if dataset in ("results", "marks") else None
        yield Feed(dataset, select, fingerprints=fingerprints, removable=removable)
