"""Grades the predictions that were really published, once the results are in."""

import json
from collections.abc import Iterator
from datetime import date
from typing import Any

import numpy as np
import pandas as pd

from studpred.anonymity import FEWEST_PEOPLE
from studpred.models import MODEL_NAMES, load_family
from studpred.models.family import Family
from studpred.pipeline.examples import match_labels
from studpred.pipeline.journal import recorded
from studpred.settings import Settings
from studpred.warehouse.database import Database
from studpred.warehouse.frames import read_frame, write_frame


@recorded("grade")
def grade_published(warehouse: Database, settings: Settings, as_of: date) -> str:
    """Recent terms are graded afresh each time, since late results change the picture."""
    graded = set()
    with warehouse.lock("grade"):
        terms = warehouse.fetch("models/performance:recent_terms", as_of=as_of)
        for name in MODEL_NAMES:
            for term_code, last_date in terms:
                where = {"family": name, "term_code": term_code}
                published = read_frame(warehouse, "models/performance:published", **where, as_of=as_of)
                # The survey's predictions are for groups, and are published beside what was observed.
                if published["student_id"].isna().all():
                    continue
                family = load_family(name)
                labels = match_labels(published, family.load_labels(warehouse, settings, as_of), family)
                # The first results to come are no fair sample, so it waits as training does.
                is_overdue = (as_of - last_date).days >= settings.training.results_deadline_days
                if len(labels) < settings.training.results_share * len(published) and not is_overdue:
                    continue
                if grades := list(_measure_groups(family, published.loc[labels.index], labels)):
                    graded.add(term_code)
                    with warehouse.transaction():
                        warehouse.execute("models/performance:clear", **where)
                        write_frame(
                            warehouse, "model.performance", pd.DataFrame(grades).assign(**where, as_of=as_of)
                        )
    if not graded:
        return "No published predictions have results yet."
    return f"Graded the published predictions for {', '.join(sorted(graded))}."


def _measure_groups(
    family: Family, published: pd.DataFrame, labels: pd.DataFrame
) -> Iterator[dict[str, Any]]:
    """Contacted students are also measured apart: help that worked makes a true warning look wrong."""
    for version_id, rows in published.groupby("version_id"):
        outputs = pd.DataFrame(json.loads(f"[{','.join(rows['outputs'])}]"), index=rows.index)
        outputs = outputs.astype(dict.fromkeys(outputs.columns[outputs.isna().all()], float))
        groups = {"all": rows}
        if rows["is_contacted"].any():
            groups |= {"contacted": rows[rows["is_contacted"]], "not contacted": rows[~rows["is_contacted"]]}
        for student_group, members in groups.items():
            student_count = members["student_id"].nunique()
            if student_count >= FEWEST_PEOPLE:
                about = {
                    "version_id": version_id,
                    "student_group": student_group,
                    "student_count": student_count,
                }
                measures = family.measure(outputs.loc[members.index], labels.loc[members.index])
                yield from (
                    about | {"measure": measure, "value": value}
                    for measure, value in measures.items()
                    if np.isfinite(value)
                )
