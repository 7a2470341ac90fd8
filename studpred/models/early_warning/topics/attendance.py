"""Sessions missed without an excuse, against the class."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from studpred.anonymity import FEWEST_PEOPLE
from studpred.features.gradebook import count_gradebook_lag
from studpred.features.standing import compute_standing
from studpred.models.early_warning.topic import (
    Classes,
    Inputs,
    Prior,
    Reason,
    Source,
    Topic,
    Wording,
    describe_part,
)

# Evidence from attendance is halved when it rests on this many sessions.
HALF_EVIDENCE_SESSIONS = 2
LONG_RUN = 3
# A share of sessions, above the class's, that is worth a mention.
ABSENCE_GAP = 0.05


def load(classes: Classes) -> pd.DataFrame:
    class_ids = classes.rows["class_id"]
    facts = (
        classes.read("topics/attendance", group_size=FEWEST_PEOPLE)
        .set_index("row_id")
        .reindex(class_ids.index)
    )
    shares = {
        "absent_share": facts["absences"] / facts["sessions"],
        "recent_absent_share": facts["recent_absences"] / facts["recent_sessions"],
        "late_arrival_share": facts["late_arrivals"] / facts["sessions"],
    }
    facts = facts.assign(
        **shares,
        **{f"class_{name}": share.groupby(class_ids).transform("mean") for name, share in shares.items()},
        absence_standing=compute_standing(shares["absent_share"], class_ids),
        register_lag_days=count_gradebook_lag(classes.warehouse, classes.rows, ("attendance",)),
        register_size=facts["sessions"].groupby(class_ids).transform("count"),
    )
    return facts[facts["register_size"] > 0]


def build_inputs(rows: pd.DataFrame) -> Inputs:
    evidence = rows["sessions"] / (rows["sessions"] + HALF_EVIDENCE_SESSIONS)
    recent_evidence = rows["recent_sessions"] / (rows["recent_sessions"] + HALF_EVIDENCE_SESSIONS)
    return {
        "standing": rows["absence_standing"] * evidence,
        "excess": 3 * (rows["absent_share"] - rows["class_absent_share"]) * evidence,
        "recent_excess": 3
        * (rows["recent_absent_share"] - rows["class_recent_absent_share"])
        * recent_evidence,
        "run": np.log1p((rows["absence_run"] - 1).clip(lower=0)),
        "late": 3 * (rows["late_arrival_share"] - rows["class_late_arrival_share"]) * evidence,
    }


def list_wordings(rows: pd.DataFrame) -> Iterator[Wording]:
    yield (
        (rows["absence_run"] >= LONG_RUN) & (rows["absences"] < rows["sessions"]),
        lambda absence_run, absences, sessions: Reason(
            f"Absent without an excuse from the last {absence_run:.0f} sessions, and from {absences:.0f} of "
            f"{sessions:.0f} in all"
        ),
    )
    yield (
        rows["absent_share"] > rows["class_absent_share"] + ABSENCE_GAP,
        lambda absences, sessions, class_absent_share, register_size: Reason(
            f"Absent without an excuse from {describe_part(absences, sessions, 'session')}",
            f"the class misses {class_absent_share:.0%}",
            register_size,
        ),
    )
    yield (
        rows["recent_absent_share"] > rows["class_recent_absent_share"] + ABSENCE_GAP,
        lambda recent_absences, recent_sessions: Reason(
            f"Absent without an excuse from {describe_part(recent_absences, recent_sessions, 'session')} in the last "
            "three weeks"
        ),
    )


REGISTERS = Source(
    name="attendance",
    words="attendance",
    is_present=lambda rows: rows["register_size"] > 0,
    absence="no register is recorded for this class",
    lag=("register_lag_days", "Attendance"),
)
TOPIC = Topic(
    name="attendance",
    needs=REGISTERS,
    load=load,
    build_inputs=build_inputs,
    # No public registers exist for the starter model to learn from, so absence starts with a modest weight.
    prior={"late": Prior(0.05), "": Prior(0.05, mean=0.15)},
    wordings=list_wordings,
    watched={"absent_share": "share of sessions missed"},
)
