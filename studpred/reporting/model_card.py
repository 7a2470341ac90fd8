"""One version's evidence as a self-contained page. It holds nothing on any one student."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from studpred.evaluation import fairness
from studpred.models import FAMILY_TITLES
from studpred.models.family import Family
from studpred.reporting.model_card_plots import (
    MIN_POINT_SIZE,
    place_those_in_trouble,
    plot_by_week,
    plot_calibration,
    plot_reach,
)
from studpred.reporting.pages import templates


def render_model_card(
    family: Family,
    rows: pd.DataFrame,
    labels: pd.DataFrame,
    predictions: Mapping[str, pd.DataFrame],
    demographics: pd.DataFrame,
    facts: Mapping[str, Any],
) -> str:
    """`predictions` are the model's and the baseline's, on held-out `rows`."""
    sides, losses = {}, {}
    for side, found in sorted(predictions.items(), reverse=True):
        losses[side] = family.compute_losses(found, labels)
        scored = rows.filter(["student_id", "as_of", "day"]).assign(loss=losses[side])
        scored = scored.join(_pair_risks(family, found, labels)).dropna()
        if "student_id" in family.key and scored["student_id"].nunique() >= MIN_POINT_SIZE:
            sides[side] = scored

    plots, audits = {}, None
    chosen = sides.get("baseline" if facts["is_baseline"] else "model", pd.DataFrame())
    findings: list[str | None] = [_compare_sides(pd.DataFrame(losses).dropna().mean(), facts["is_baseline"])]
    if "day" in chosen:
        plots["Accuracy by week"] = plot_by_week(sides, family.loss_name)
    if "risk" in chosen:
        plots["Calibration"] = plot_calibration(sides, family.risk_event)
        plots["Students reached"] = plot_reach(sides)
        audits = fairness.audit_fairness(chosen, demographics)
        findings += [_describe_reach(chosen, family.risk_event), _describe_gaps(audits)]
    return templates.get_template("model_card.html").render(
        facts,
        family=family,
        title=FAMILY_TITLES.get(family.name, family.name),
        conclusion=f"{'; '.join(filter(None, findings))}.",
        plots=plots,
        audits=audits,
        fairness=fairness,
    )


def _pair_risks(family: Family, predictions: pd.DataFrame, labels: pd.DataFrame) -> pd.DataFrame:
    """No columns, for a family that gives no risk or has no outcome to hold it against."""
    if family.pair_risks:
        pairs = family.pair_risks(predictions, labels)
    else:
        pairs = predictions.filter(["risk"]).join(labels.filter(["is_at_risk"]))
    is_usable = {"risk", "is_at_risk"} <= set(pairs) and len(pairs.dropna())
    return pairs[["risk", "is_at_risk"]].astype(float) if is_usable else pairs[[]]


def _compare_sides(mean_losses: pd.Series, is_baseline: bool) -> str:
    if mean_losses.count() < 2 or not mean_losses["baseline"]:
        return "This version could not be tested against a baseline, for want of this campus's own data"
    change = mean_losses["model"] / mean_losses["baseline"] - 1
    direction = "more" if change > 0 else "less"
    error = f"{abs(change):.1%} {direction} error" if round(change, 3) else "no less error"
    if is_baseline:
        return f"This version is the baseline, chosen over a model that made {error}"
    return f"The model made {error} than its baseline"


def _describe_reach(scored: pd.DataFrame, event: str) -> str | None:
    places = place_those_in_trouble(scored)
    if len(places) < MIN_POINT_SIZE:
        return None
    reached = (places <= fairness.FLAGGED_SHARE).mean()
    return f"its top {fairness.FLAGGED_SHARE:.0%} held {reached:.0%} of the students who {event}"


def _describe_gaps(audits: list[fairness.GroupAudit]) -> str:
    if not any(finding.interval for audit in audits for finding in audit.findings):
        return "there was too little data to audit fairness"
    count = sum(any(finding.is_gap for finding in audit.findings) for audit in audits)
    return f"the fairness audit found {f'a gap for {count} of its groups' if count else 'no gap'}"
