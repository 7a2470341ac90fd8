"""Compares tonight's list with the last one, before it goes out.

A sound risk already allows for what may happen next. So on a deadline or a results day some risks rise and others
fall, but the average of any group chosen beforehand hardly moves. Wrong data does move it: every risk rises, or the
flagged and the unflagged both drift to the middle. Those two groups are what is watched.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, timedelta
from math import sqrt
from typing import Any

from studpred.errors import StudpredError
from studpred.warehouse.database import Database

# A change among fewer students than this can be chance, however large a share it is.
FEWEST_STUDENTS = 15
# The share of enrolments that may come or go, and what each further night since the last list adds to it.
SIZE_SHARE, SIZE_SHARE_EACH_NIGHT = 0.1, 0.005
# In an offering's first weeks any number may join, and this further share may leave.
SETTLING_DAYS, SETTLING_SHARE = 21, 0.05
# How far a group's average risk may move in a night, beyond this many standard errors.
RISK_SHIFT, RISK_SHIFT_EACH_NIGHT, STANDARD_ERRORS = 0.05, 0.005, 3
# A whole class may do worse than expected at a deadline, which shows in the scores for this many days.
DEADLINE_SHIFT, DEADLINE_DAYS = 0.05, 2
UNSCORED_SHARE = 0.25


@dataclass(frozen=True)
class Change:
    size: float
    limit: float
    description: str

    @property
    def is_jump(self) -> bool:
        return abs(self.size) > self.limit


def measure_changes(warehouse: Database, as_of: date, run: Any) -> list[Change]:
    """What nothing explains of the differences between the last list, and `cohort` with the early warning's `run`."""
    lists = warehouse.fetch("reporting/list_check:last_list")
    if not lists:
        return []
    last, sources = lists[0], dict(warehouse.fetch("reporting/list_check:sources"))
    # Once a list is held back, neither waiting nor some other event lets the same fault through.
    is_held = last.first_held_date is not None
    judged_date = min(last.first_held_date or as_of, as_of)
    further_nights = max((judged_date - last.as_of).days - 1, 0)
    have_sources_changed = not is_held and last.sound_sources != _list_sound(sources)
    may_grow = have_sources_changed or (last.has_new_import and not is_held)

    changes = list(_measure_size(warehouse, as_of, last.as_of, further_nights, may_grow=may_grow))
    if run and not have_sources_changed:
        groups = warehouse.fetch(
            "reporting/list_check:risks",
            as_of=as_of,
            first_due_date=last.as_of - timedelta(days=DEADLINE_DAYS - 1),
            last_due_date=judged_date,
            run_id=run.run_id,
            version_id=run.version_id,
            is_a_source_down=not is_held and not all(sources.values()),
        )
        if is_held or not any(group.has_new_model for group in groups):
            changes += _measure_risks(groups, further_nights)
    return changes


def hold_if_jumped(warehouse: Database, as_of: date, run: Any) -> str | None:
    """Records that the list is held back, if it is to be, and returns why."""
    causes = [change.description for change in measure_changes(warehouse, as_of, run) if change.is_jump]
    if not causes:
        return None
    warehouse.execute("reporting/list_check:hold", as_of=as_of)
    return (
        f"The list for {as_of} was held back, and readers keep that of "
        f"{warehouse.fetch_value('reporting/publish:newest_list')}. Since then {'; '.join(causes)}. "
        "Look at what the sources loaded (`studpred status`), mend it, and run `studpred score` again. "
        "If the change is real, run `studpred publish --accept`."
    )


def record_list(warehouse: Database, as_of: date) -> None:
    sources = dict(warehouse.fetch("reporting/list_check:sources"))
    warehouse.execute("reporting/list_check:record_list", as_of=as_of, sound_sources=_list_sound(sources))


def find_held_night(warehouse: Database) -> date:
    lists = warehouse.fetch("reporting/list_check:last_list")
    if not lists or not lists[0].last_held_date:
        raise StudpredError("No list is held back, so there is nothing to accept.")
    return lists[0].last_held_date


def _list_sound(sources: dict[str, bool]) -> list[str]:
    return sorted(source for source, is_sound in sources.items() if is_sound)


def _measure_size(
    warehouse: Database, as_of: date, last_date: date, further_nights: int, *, may_grow: bool
) -> Iterator[Change]:
    (size,) = warehouse.fetch(
        "reporting/list_check:size", as_of=as_of, last_date=last_date, settling_days=SETTLING_DAYS
    )
    # With no offering carried on from the last list, there is nothing to compare.
    if size.student_count < FEWEST_STUDENTS or not size.shown:
        return
    limit = size.shown * (SIZE_SHARE + SIZE_SHARE_EACH_NIGHT * further_nights)
    description = (
        f"the enrolments in the courses that are still running went from {size.shown:,} to {size.tonight:,}"
    )
    if size.tonight < size.shown:
        yield Change(size.shown - size.tonight, limit + SETTLING_SHARE * size.settling, description)
    elif not may_grow:
        yield Change(max(size.tonight - size.shown - size.joined_while_settling, 0), limit, description)


def _measure_risks(groups: list[Any], further_nights: int) -> Iterator[Change]:
    for group in groups:
        if group.student_count < FEWEST_STUDENTS:
            continue
        enrolments = (
            f"the {group.enrolment_count:,} {'flagged' if group.was_flagged else 'unflagged'} enrolments"
        )
        yield Change(
            group.unscored_count,
            UNSCORED_SHARE * group.enrolment_count,
            f"{group.unscored_count:,} of {enrolments} lost their score",
        )
        if group.risk is not None:
            # A student's courses move together, so it is students who count.
            noise = STANDARD_ERRORS * group.spread / sqrt(group.student_count)
            by_calendar = RISK_SHIFT_EACH_NIGHT * further_nights + DEADLINE_SHIFT * group.deadline_share
            yield Change(
                group.risk - group.shown_risk,
                RISK_SHIFT + by_calendar + noise,
                f"the average risk of {enrolments} went from {group.shown_risk:.0%} to {group.risk:.0%}",
            )
