"""The groups that a fairness audit compares: those in `demographics`, and the institution's own."""

from collections.abc import Sequence

import pandas as pd

from studpred.settings import Settings
from studpred.warehouse.database import Database
from studpred.warehouse.frames import read_frame


def load_audit_groups(
    warehouse: Database, settings: Settings, term_codes: Sequence[str] | None = None
) -> pd.DataFrame:
    """`student_id` and a column for each attribute. A student's own groups are those that they had in these terms."""
    groups = read_frame(warehouse, "models/training:demographics")
    if not settings.audit.groups:
        return groups
    terms = {"term_codes": term_codes and list(term_codes)}
    groups = (
        read_frame(warehouse, "reporting/audit:students").merge(groups, how="left").set_index("student_id")
    )
    for title, group in settings.audit.groups.items():
        if group.profile:
            profiles = read_frame(warehouse, "reporting/audit:profiles", **terms)
            groups[title] = profiles.groupby("student_id")[group.profile].last()
        else:
            holders = read_frame(
                warehouse,
                "reporting/audit:signal_holders",
                name=group.signal,
                at_least=group.at_least,
                **terms,
            )
            is_member = pd.Series(groups.index.isin(holders["student_id"]), groups.index)
            groups[title] = is_member.map({True: "yes", False: "no"}) if is_member.any() else None
    return groups.reset_index()
