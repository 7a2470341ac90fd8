"""The promotion gate: the better model serves, as judged on data that it did not train on."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from studpred.errors import NotEnoughData
from studpred.features.examples import Examples
from studpred.models.family import Family, Model
from studpred.settings import Settings

# A difference is beyond noise past this many standard errors: 95%, one-sided.
NOISE_LIMIT = 1.645
MIN_HELD_OUT_SHARE = 0.05
HELD_OUT_STUDENT_SHARE = 0.25


@dataclass(frozen=True)
class Rival:
    """The serving model, with the terms that it has seen."""

    model: Model
    trained_terms: list[str]


@dataclass(frozen=True)
class Trial:
    """What happened on the held-out rows. `predictions` has "model" and "baseline", where each could be fitted."""

    held_out: str
    rows: pd.DataFrame
    labels: pd.DataFrame
    predictions: dict[str, pd.DataFrame]
    is_baseline_chosen: bool
    is_passed: bool
    verdict: str

    def summarise(self, family: Family) -> dict[str, Any]:
        """For `model.versions.backtest`."""
        measures = {
            side: {
                name: float(value)
                for name, value in family.measure(found, self.labels).items()
                if np.isfinite(value)
            }
            for side, found in self.predictions.items()
        }
        facts: dict[str, Any] = {
            "held_out": self.held_out,
            "rows": len(self.rows),
            "loss_name": family.loss_name,
        }
        side = "baseline" if self.is_baseline_chosen else "model"
        if family.describe_errors and side in self.predictions:
            facts |= family.describe_errors(self.rows, self.predictions[side], self.labels)
        return facts | {"verdict": self.verdict, "model": {}, "baseline": {}} | measures


def develop_model(
    family: Family,
    examples: Examples,
    labels: pd.DataFrame,
    settings: Settings,
    term_order: list[str],
    rival: Rival | None = None,
) -> tuple[Model, Trial]:
    """Tries the model and its baseline on held-out rows, then refits the better one on everything."""
    trial = run_trial(family, examples, labels, settings, term_order, rival)
    model = (family.baseline if trial.is_baseline_chosen else family.model).fit(examples, labels, settings)
    if type(model) is family.baseline and not trial.is_baseline_chosen:
        verdict = f"{trial.verdict} Refitted on everything, it added nothing to the baseline, which is used."
        trial = replace(trial, is_baseline_chosen=True, verdict=verdict)
    return model, trial


def run_trial(
    family: Family,
    examples: Examples,
    labels: pd.DataFrame,
    settings: Settings,
    term_order: list[str],
    rival: Rival | None,
) -> Trial:
    people = identify_people(examples.rows, family)
    held_out_terms = choose_held_out_terms(examples.rows, term_order)
    if held_out_terms:
        is_held_out = examples.rows["term_code"].isin(held_out_terms)
    else:
        shuffled = np.random.default_rng(settings.training.seed).permutation(people.unique())
        is_held_out = people.isin(shuffled[: max(int(len(shuffled) * HELD_OUT_STUDENT_SHARE), 1)])
    held_out = f"term {', '.join(held_out_terms)}" if held_out_terms else "a quarter of the students"
    test, training = examples.select(labels.index[is_held_out]), examples.select(labels.index[~is_held_out])
    test_labels = labels[is_held_out]

    predictions = {}
    try:
        if training.rows.empty:
            raise NotEnoughData("there is only one student")
        for side, method in (("baseline", family.baseline), ("model", family.model)):
            predictions[side] = method.fit(training, labels[~is_held_out], settings).predict(test)
    except NotEnoughData as shortage:
        # A model that starts from shipped weights is sound on little data. Any other has to be tested.
        is_baseline = family.starter is None
        verdict = f"The model could not be tested on {held_out}: {str(shortage).rstrip('.')}. "
        verdict += (
            "The baseline is used." if is_baseline else "It is used, since it builds on the starter model."
        )
        # An untested model is better than nothing, but does not displace one that was trained here.
        is_passed = rival is None or not rival.trained_terms
        return Trial(held_out, test.rows, test_labels, predictions, is_baseline, is_passed, verdict)

    losses = {side: family.compute_losses(found, test_labels) for side, found in predictions.items()}
    lead = measure_lead(losses["model"], losses["baseline"], people)
    is_better, finding = lead > 0, _describe_lead(lead)
    if family.starter and not is_better:
        # Weights from elsewhere are evidence too, so one term's bad luck does not outweigh them. That term's level
        # is a single draw, however many students it had, and shows in the loss but not in the ranking.
        aucs = {
            side: family.measure(found, test_labels).get("AUC", np.nan) for side, found in predictions.items()
        }
        is_better = lead > -NOISE_LIMIT or aucs["model"] > aucs["baseline"]
        if is_better and lead <= -NOISE_LIMIT:
            finding += ", but it ranks students better"
    verdict = (
        f"On {held_out}, the model's {family.loss_name} was {losses['model'].mean():.4g} against the baseline's "
        f"{losses['baseline'].mean():.4g}: {finding}, so the {'model' if is_better else 'baseline'} is used."
    )
    is_passed = True
    if rival and held_out_terms and not set(held_out_terms) & set(rival.trained_terms):
        rival_losses = family.compute_losses(rival.model.predict(test), test_labels)
        is_passed = (
            measure_lead(rival_losses, losses["model" if is_better else "baseline"], people) <= NOISE_LIMIT
        )
        comparison = "no better beyond noise" if is_passed else "better still, so it stays"
        verdict += f" The serving version scored {rival_losses.mean():.4g}: {comparison}."
    elif rival:
        verdict += " The serving version had trained on those rows, so it was not compared."
    return Trial(held_out, test.rows, test_labels, predictions, not is_better, is_passed, verdict)


def _describe_lead(lead: float) -> str:
    if lead == 0:
        return "no different"
    return f"{'better' if lead > 0 else 'worse'} {'beyond' if abs(lead) > NOISE_LIMIT else 'within'} noise"


def choose_held_out_terms(rows: pd.DataFrame, term_order: list[str]) -> list[str]:
    """The latest term, with the one before if it is tiny, such as a summer school. None if nothing would be left."""
    shares = rows["term_code"].value_counts().reindex(term_order).dropna() / len(rows)
    for count in range(1, len(shares)):
        if MIN_HELD_OUT_SHARE <= shares.iloc[-count:].sum() <= 1 - MIN_HELD_OUT_SHARE:
            return shares.index[-count:].tolist()
    return []


def identify_people(rows: pd.DataFrame, family: Family) -> pd.Series:
    """A number for each student, or for each response where students are not named."""
    return rows.groupby(
        "student_id" if "student_id" in family.key else list(family.key), dropna=False
    ).ngroup()


def measure_lead(losses: pd.Series, other_losses: pd.Series, people: pd.Series) -> float:
    """By how many standard errors `losses` are the lower.

    One student's rows rise and fall together, so the error comes from each student's sum. A row that either
    side left unscored counts as a draw.
    """
    gains = (other_losses - losses).fillna(0)
    deviations = (gains - gains.mean()).groupby(people.loc[gains.index]).sum()
    if len(deviations) < 2:
        return 0.0
    noise = np.sqrt((deviations**2).sum() * len(deviations) / (len(deviations) - 1))
    return float(gains.sum() / max(noise, 1e-9))
