"""One version's evidence as a self-contained page. It holds nothing on any one student."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from studpred.evaluation import fairness
from studpred.models.family import Family
from studpred.reporting.model_card_plots import MIN_POINT_SIZE, plot_by_week, plot_calibration, plot_reach


def render_model_card(
    family: Family,
    rows: pd.DataFrame,
    labels: pd.DataFrame,
    predictions: Mapping[str, pd.DataFrame],
    demographics: pd.DataFrame,
    facts: Mapping[str, Any],
) -> str:
    """`predictions` are the model's and the baseline's, on held-out `rows`."""
    sides = {}
    for side, found in sorted(predictions.items(), reverse=True):
        scored = rows.filter(["student_id", "as_of", "day"]).assign(loss=family.compute_losses(found, labels))
        if "risk" in found and "is_at_risk" in labels:
            scored = scored.assign(risk=found["risk"], is_at_risk=labels["is_at_risk"])
        scored = scored.dropna()
        if "student_id" in family.key and scored["student_id"].nunique() >= MIN_POINT_SIZE:
            sides[side] = scored

    plots, audits = {}, None
    chosen = sides.get("baseline" if facts["is_baseline"] else "model", pd.DataFrame())
    if "day" in chosen:
        plots["Accuracy by week"] = plot_by_week(sides, family.loss_name)
    if "risk" in chosen:
        plots |= {"Calibration": plot_calibration(sides), "Students reached": plot_reach(sides)}
        audits = fairness.audit_fairness(chosen, demographics)
    templates = Environment(
        loader=PackageLoader("studpred.reporting"), autoescape=True, undefined=StrictUndefined
    )
    return templates.get_template("model_card.html").render(
        facts, family=family, plots=plots, audits=audits, fairness=fairness
    )
