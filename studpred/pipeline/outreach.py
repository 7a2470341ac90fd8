"""Fills `reporting.outreach_effect`: the funnel from flagged to reached to result, and the effect of trying."""

from datetime import date
from typing import Any

import pandas as pd

from studpred.anonymity import FEWEST_PEOPLE
from studpred.contact_kinds import CONTACT_KINDS, UNANSWERED
from studpred.evaluation.outreach import FEWEST_COMPARED, Contrast, compare_contacted
from studpred.pipeline.journal import recorded
from studpred.settings import Settings
from studpred.warehouse.database import Database
from studpred.warehouse.frames import read_frame, write_frame
from studpred.warehouse.planner import join_whole_tables

ANY = "any"
COUNTS = ["flagged_count", "tried_count", "reached_count", "finished_count", "passed_count"]
COUNTS += ["compared_count", "peer_count"]
CAVEAT = (
    "This was no randomised trial. Staff may have chosen students by things that the risk does not show, "
    "and help that nobody recorded counts as none."
)
KIND_CAVEAT = (
    "Students who answer or come to a meeting differ from those who do not, which flatters the fuller kinds of "
    'contact and wrongs "tried". Rely on the row for "any".'
)


@recorded("outreach")
def measure_outreach(warehouse: Database, settings: Settings, as_of: date) -> str:
    """Recent terms are measured afresh each time, since contacts and results both come in late."""
    measured = []
    with warehouse.lock("outreach"):
        for term_code, start_date in warehouse.fetch("reporting/outreach:terms", as_of=as_of):
            with warehouse.transaction(is_snapshot=True):
                # A term whose lists are past their retention period keeps the figures that it has.
                if rows := _measure_term(warehouse, term_code, as_of):
                    table = pd.DataFrame(rows).astype(dict.fromkeys(COUNTS, "Int64"))
                    table = table.assign(term_code=term_code, term_start_date=start_date, as_of=as_of)
                    warehouse.execute("reporting/outreach:clear", term_code=term_code)
                    write_frame(warehouse, "reporting.outreach_effect", table)
                    measured.append(term_code)
    return (
        f"Measured outreach in {', '.join(measured)}."
        if measured
        else "No recent term has had a flagged student."
    )


def _measure_term(warehouse: Database, term_code: str, as_of: date) -> list[dict[str, Any]]:
    def read(part: str, **parameters: Any) -> pd.DataFrame:
        return read_frame(
            warehouse, f"reporting/outreach:{part}", term_code=term_code, as_of=as_of, **parameters
        )

    flagged = read("flagged").set_index("student_id")
    if flagged.empty:
        return []
    contacts = read("contacts", kinds=list(CONTACT_KINDS)).set_index("student_id")
    first_nights = flagged["first_night"].reindex(contacts.index).dropna()
    if first_nights.empty:
        return [_describe(ANY, len(flagged), contacts[:0].assign(has_passed=0.0), Contrast(), False)]
    tried = contacts.loc[first_nights.index]
    # The course that counts is the one of their last flag before contact, or of their first flag if that came later.
    nights = {*contacts["night"].dt.date, *first_nights.dt.date}
    with join_whole_tables(warehouse):
        flags = read("flags", nights=sorted(nights))
    until = tried["night"].clip(lower=first_nights).reindex(flags["student_id"]).to_numpy()
    results = flags[flags["as_of"] <= until].sort_values("as_of").groupby("student_id")["has_passed"].last()
    tried = tried.join(results)

    comparisons = compare_contacted(flags, contacts.assign(contact_kind=ANY)) | compare_contacted(
        flags, contacts
    )
    groups = {ANY: tried} | {kind: tried[tried["contact_kind"] == kind] for kind in CONTACT_KINDS}
    withheld = _choose_withheld({kind: groups[kind]["has_passed"].count() for kind in CONTACT_KINDS})
    return [
        _describe(kind, len(flagged), students, comparisons.get(kind, Contrast()), kind in withheld)
        for kind, students in groups.items()
        if kind == ANY or len(students)
    ]


def _choose_withheld(sizes: dict[str, int]) -> set[str]:
    """The smallest kinds, until their results cannot be had by taking the other kinds from the total."""
    withheld: set[str] = set()
    for kind in sorted(filter(sizes.get, sizes), key=sizes.__getitem__):
        if sizes[kind] < FEWEST_PEOPLE or 0 < sum(sizes[other] for other in withheld) < FEWEST_PEOPLE:
            withheld.add(kind)
    return withheld


def _describe(
    kind: str, flagged_count: int, tried: pd.DataFrame, comparison: Contrast, is_withheld: bool
) -> dict[str, Any]:
    finished_count = tried["has_passed"].count()
    counts = {
        "flagged_count": flagged_count,
        "tried_count": len(tried),
        "reached_count": (tried["contact_kind"] != UNANSWERED).sum(),
        "finished_count": finished_count,
        "compared_count": comparison.compared_count,
        "peer_count": comparison.peer_count,
    }
    is_shown = finished_count >= FEWEST_PEOPLE and not is_withheld
    return {
        "contact_kind": kind,
        **{name: None if 0 < count < FEWEST_PEOPLE else count for name, count in counts.items()},
        "passed_count": tried["has_passed"].sum() if is_shown else None,
        **dict(
            zip(("effect", "effect_low", "effect_high"), comparison.effect or [float("nan")] * 3, strict=True)
        ),
        "finding": _word_finding(len(tried), finished_count, comparison),
        "caveat": comparison.effect and (CAVEAT if kind == ANY else f"{KIND_CAVEAT} {CAVEAT}"),
    }


def _word_finding(tried_count: int, finished_count: int, comparison: Contrast) -> str:
    if not tried_count:
        return "No contact with a flagged student is recorded, so there is nothing to compare."
    if not finished_count:
        return "Too early to tell: the results are not in."
    if not comparison.effect:
        return (
            f"Too little data to tell. It takes at least {FEWEST_COMPARED} students whom staff tried to contact, "
            f"and {FEWEST_COMPARED} others at the same risk on the same nights who were never contacted."
        )
    effect, low, high = map(_word_gain, comparison.effect)
    if comparison.effect[1] > 0:
        verdict = "They did better than others at the same risk"
    elif comparison.effect[2] < 0:
        verdict = "They did worse than others at the same risk"
    else:
        verdict = "No clear difference from others at the same risk"
    return (
        f"{verdict}: of every 100 students contacted, about {effect} passed (plausibly from {low} to {high})."
    )


def _word_gain(share: float) -> str:
    return f"{abs(share) * 100:.0f} {'fewer' if share < -0.005 else 'more'}"
