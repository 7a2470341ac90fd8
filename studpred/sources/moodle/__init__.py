"""Reads a Moodle site's own tables, alone or beside student records. docs/moodle.md gives the rules."""

from collections.abc import Collection, Iterator
from functools import partial

from psycopg2 import sql

from studpred.ingest.connector import Connector
from studpred.ingest.feed import Feed
from studpred.ingest.load import Load
from studpred.ingest.source import SourceDatabase
from studpred.settings.moodle import Moodle
from studpred.settings.sources import MOODLE
from studpred.sources.moodle.coursework import list_coursework
from studpred.sources.moodle.roster import Roster
from studpred.sources.moodle.site import MoodleSite

DATASET_NAMES = (
    "terms", "offerings", "students", "identities", "enrolments", "results", "assessments", "extensions",
    "submissions", "marks", "attendance", "activities", "activity",
)  # fmt: skip
# Moodle adds nothing to the first dataset of a pair where another source gives the second.
GIVES_WAY = {
    "terms": "offerings",
    **{name: name for name in ("offerings", "students", "enrolments", "results", "attendance")},
}
NOTHING = sql.SQL("false")


def build_connector(settings: Moodle, recorded: Collection[str]) -> Connector:
    """`recorded` names the datasets that the other sources supply."""
    datasets = [name for name in DATASET_NAMES if GIVES_WAY.get(name) not in recorded]
    return Connector(
        MOODLE,
        datasets,
        partial(_list_feeds, datasets),
        is_fallback=True,
        has_lifelong_ids=True,
        select_events=lambda database: MoodleSite(database, settings).render("log:times"),
    )


def _list_feeds(datasets: Collection[str], load: Load, source: SourceDatabase) -> Iterator[Feed]:
    """Each feed must be merged before the next is asked for."""
    site = MoodleSite(source, load.settings.moodle)
    roster = Roster(load, site, datasets)
    roster.update()
    yield from _list_register(roster)
    roster.match_students()
    (new_seats,) = roster.fetch("count_seats")
    if "enrolments" in datasets:
        is_due = sql.SQL(roster.render("is_due"))
        yield Feed("enrolments", roster.render("own_enrolments"), removable=is_due, is_local=True)
    roster.keep_to_sample()
    yield from list_coursework(roster)

    roster.execute("list_viewers", is_sample=bool(roster.sample))
    condition = site.render("log:is_in_sample", courses=roster.sample) if roster.sample else "true"
    yield _select_views(roster, condition)
    # A student or a whole course can come to count long after its first views were passed over.
    if new_seats.courses and not roster.sample:
        yield _select_views(roster, site.render("log:is_seated", **new_seats._asdict()), is_refill=True)


def _select_views(roster: Roster, condition: str, *, is_refill: bool = False) -> Feed:
    from studpred.sources.moodle.archive import LogArchive

    steps = roster.site.render("log:steps", condition=sql.SQL(condition))
    return Feed(
        "activity",
        roster.site.render("log:views", steps=sql.SQL(steps)),
        archive=None if is_refill or roster.sample else LogArchive(roster, steps),
        placement=roster.render("placement", is_refill=is_refill),
        is_refill=is_refill,
        is_sample=bool(roster.sample),
    )


def _list_register(roster: Roster) -> Iterator[Feed]:
    """Moodle only adds to these: a deleted course or account stays in our history."""
    offerings, identities = roster.render("own_offerings"), sql.SQL(roster.render("identities"))
    selects = {
        "terms": roster.render("own_terms", offerings=sql.SQL(offerings)),
        "offerings": offerings,
        "students": roster.render("own_students", identities=identities),
    }
    for dataset, select in selects.items():
        if dataset in roster.datasets:
            yield Feed(dataset, select, removable=NOTHING, is_local=True)
    select = roster.render("own_identities", identities=identities)
    yield Feed("identities", select, removable=NOTHING, is_local=True, notes=roster.notes)
