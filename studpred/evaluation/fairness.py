"""Whether a risk score serves protected groups alike."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from studpred.anonymity import FEWEST_PEOPLE
from studpred.evaluation.intervals import Interval, estimate_mean, estimate_share, sample_one_per_student

# A student counts as flagged when among this share with the highest risk that night.
FLAGGED_SHARE = 0.2
MIN_ROWS_FOR_A_RATE = 30
# A gap is real when it is large enough to matter and, given the many groups compared, too large for chance.
GAP_SIZE = 0.05
GAP_STANDARD_ERRORS = 3
MEASURES = ("Missed students", "False alarms", "Predicted less observed")


@dataclass(frozen=True)
class GroupFigure:
    interval: Interval | None  # None: too little data
    is_gap: bool = False


@dataclass(frozen=True)
class GroupAudit:
    attribute: str
    group: str
    student_count: int
    findings: tuple[GroupFigure, ...]  # in the order of MEASURES


def audit_fairness(scored: pd.DataFrame, demographics: pd.DataFrame) -> list[GroupAudit]:
    """Compares each group with everyone else.

    `scored` has `student_id`, `as_of`, `risk` and `is_at_risk`, and may say for itself who `is_flagged`.
    """
    is_flagged = scored.get("is_flagged")
    if is_flagged is None:
        is_flagged = scored.groupby("as_of")["risk"].rank(pct=True) > 1 - FLAGGED_SHARE
    students = sample_one_per_student(scored.assign(is_flagged=is_flagged.astype(float)))
    students = students.set_index("student_id")
    is_at_risk = students["is_at_risk"] == 1
    measures = (
        (1 - students.loc[is_at_risk, "is_flagged"], estimate_share),
        (students.loc[~is_at_risk, "is_flagged"], estimate_share),
        (students["risk"] - students["is_at_risk"], estimate_mean),
    )
    audits = []
    for attribute, groups in demographics.set_index("student_id").reindex(students.index).items():
        for group, student_count in groups.value_counts().sort_index().items():
            if student_count < FEWEST_PEOPLE:
                continue
            findings = []
            for values, estimate in measures:
                is_member = groups.loc[values.index] == group
                own, others = values[is_member], values[~is_member]
                is_enough = len(own) >= MIN_ROWS_FOR_A_RATE
                findings.append(
                    GroupFigure(estimate(own), _is_real_gap(own, others)) if is_enough else GroupFigure(None)
                )
            audits.append(GroupAudit(str(attribute).replace("_", " "), group, student_count, tuple(findings)))
    return audits


def _is_real_gap(own: pd.Series, others: pd.Series) -> bool:
    if len(others) < MIN_ROWS_FOR_A_RATE:
        return False
    noise = pd.concat([own, others]).std() * np.sqrt(1 / len(own) + 1 / len(others))
    return bool(abs(own.mean() - others.mean()) > max(GAP_SIZE, GAP_STANDARD_ERRORS * noise))
