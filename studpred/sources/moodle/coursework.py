"""The feeds of each course's work, marks and registers, for the runs that are read tonight."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from psycopg2 import sql

from studpred.ingest.feed import Feed
from studpred.sources.moodle.attendance import Status, read_statuses
from studpred.sources.moodle.availability import Gate, read_tree
from studpred.sources.moodle.names import list_names
from studpred.sources.moodle.roster import Roster
from studpred.sources.moodle.runs import OfferingKey
from studpred.sources.moodle.site import MoodleSite

# For each dataset: its file of queries, and the conditions on which a row that Moodle no longer has is removed.
FEEDS = {
    "results": ("grades", ["is_due", "has_no_result"]),
    "assessments": ("coursework", ["is_due"]),
    "extensions": ("hand_ins", ["is_due", "is_on_list"]),
    "submissions": ("hand_ins", ["is_due", "is_on_list"]),
    "marks": ("grades", ["is_due", "is_mark_withdrawn"]),
    "attendance": ("attendance", ["is_due", "is_on_list"]),
    "activities": ("coursework", ["is_due"]),
}


def list_coursework(roster: Roster) -> Iterator[Feed]:
    site = roster.site
    constants: dict[str, Any] = {
        "as_of": roster.load.as_of,
        "census_days": roster.load.settings.campus.census_days,
        "lag_days": roster.load.settings.quality.result_lag_days,
        "module_names": site.select_module_names(),
    }
    tonight = _describe_runs(roster, constants)
    gradebook = site.render("grades:gradebook_fingerprints", **tonight)

    def narrow(query: str, offerings: Sequence[OfferingKey]) -> str:
        return site.render(query, **_describe_runs(roster, constants, offerings))

    for dataset, (file, conditions) in FEEDS.items():
        if dataset not in roster.datasets:
            continue
        notes: list[str] = []
        if dataset == "attendance":
            if not site.has("attendance", "attendance_sessions", "attendance_log", "attendance_statuses"):
                continue
            meanings, notes = _read_attendance_statuses(roster, tonight["courses"])
            constants |= {"status_ids": _pack(list(meanings)), "meanings": _pack(list(meanings.values()))}
        yield Feed(
            dataset,
            site.render(f"{file}:{dataset}", **tonight | constants),
            fingerprints=gradebook if file == "grades" else None,
            offerings=roster.due_offerings,
            narrow=partial(narrow, f"{file}:{dataset}"),
            removable=sql.SQL(" AND ".join(map(roster.render, conditions))),
            is_sample=bool(roster.sample),
            notes=notes,
        )


def _describe_runs(
    roster: Roster, constants: dict[str, Any], offerings: Sequence[OfferingKey] | None = None
) -> dict[str, Any]:
    """The queries' parameters for tonight's runs, or for those of them that serve `offerings`."""
    site = roster.site
    terms, codes = (
        (None, None) if offerings is None else ([key[part] for key in offerings] for part in (0, 1))
    )
    parameters = roster.fetch("tonight", terms=terms, codes=codes)[0]._asdict() | constants
    _add_parts(site, parameters, "coursework", "run", "seat", "moved", "item", "work", "piece", "layout")
    parameters |= _find_barred(roster, parameters)
    _add_parts(site, parameters, "coursework", "barred")
    _add_parts(site, parameters, "hand_ins", "teamless")
    _add_parts(site, parameters, "grades", "grade", "not_assigned")
    return parameters


def _add_parts(site: MoodleSite, parameters: dict[str, Any], file: str, *parts: str) -> None:
    """Each may use those before it."""
    for part in parts:
        parameters[part] = sql.SQL(site.render(f"{file}:{part}", **parameters))


def _find_barred(roster: Roster, parameters: dict[str, Any]) -> dict[str, str]:
    """The students whom each restricted piece of work is not for, and the pieces for which we cannot tell."""
    site = roster.site
    rows = site.fetch("coursework:gates", **parameters)
    groupings = None
    if site.has("groups", "groupings_groups"):
        groupings = {
            row.id: frozenset(row.group_ids) for row in site.fetch("coursework:groupings", **parameters)
        }
    classes = defaultdict(list)
    for number, group_ids, user_ids in roster.fetch("groups", numbers=list({row.number for row in rows})):
        classes[number].append((frozenset(group_ids) if site.parameters["has_groups"] else None, user_ids))

    barred, uncertain = [], set()
    for row in rows:
        tree = read_tree(row.restrictions, is_hidden=row.is_hidden)
        gate = Gate(tree, row.start_time, row.deadline, row.grouping_id, groupings)
        for groups, user_ids in classes[row.number]:
            if gate.is_meant_for(groups) is False:
                barred += [(row.number, row.id, user_id) for user_id in user_ids]
            elif not gate.is_open_to(groups):
                uncertain.add(row.id)
    names = ("barred_numbers", "barred_items", "barred_users")
    arrays = {name: _pack([entry[place] for entry in barred]) for place, name in enumerate(names)}
    return arrays | {"uncertain_items": _pack(sorted(uncertain))}


def _read_attendance_statuses(roster: Roster, courses: str) -> tuple[dict[int, str], list[str]]:
    """What each status means, and a note on those that are left out."""
    meanings: dict[int, str] = {}
    unclear: set[str] = set()
    for status_set in roster.site.fetch("attendance:status_sets", courses=courses):
        statuses = [Status(*values) for values in zip(*status_set, strict=True)]
        meanings |= read_statuses(statuses, roster.load.settings.moodle.attendance_statuses)
        unclear |= {status.description for status in statuses if status.id not in meanings}
    note = f"the statuses {list_names(sorted(unclear))} are left out. List them in attendance_statuses in [moodle]"
    return meanings, [note] if unclear else []


def _pack(values: list[Any]) -> str:
    """Numbers or plain words as an array's text, which PostgreSQL reads far faster than ARRAY[...]."""
    return "{" + ",".join(map(str, values)) + "}"
