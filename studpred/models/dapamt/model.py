"""The term outlook in production, and its baseline. Torch is imported only once there is work for it."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from studpred.errors import NotEnoughData
from studpred.features.dapamt import TASKS
from studpred.features.examples import Examples
from studpred.models.dapamt import inputs, uncertainty
from studpred.models.family import Model
from studpred.models.ridge import apply_linear, assign_folds, fit_ridge, number_people, weigh_correction
from studpred.settings import Settings
from studpred.settings.campus import Probation

if TYPE_CHECKING:
    from studpred.models.dapamt.batches import Batches

MAX_TRAINING_ROWS = 24_000
FOLD_COUNT = 6
ROWS_PER_PASS = 20_000
RESULTS = ["average", "failed_courses"]
OUTPUTS = [*(f"{task}{bound}" for task in TASKS for bound in ("", "_low", "_high")), "probation_risk"]


class OutlookRidge(Model):
    """Ridge regression on summaries. It is the baseline, and the very path that the networks correct."""

    method = "ridge regression on behaviour, marks and earlier terms"

    @classmethod
    def fit(cls, examples: Examples, labels: pd.DataFrame, settings: Settings) -> OutlookRidge:
        tasks = inputs.list_tasks(labels)
        if not tasks:
            raise NotEnoughData(
                f"fewer than {inputs.MIN_STUDENTS} students have the results of a finished term"
            )
        labels = labels.dropna(subset=tasks, how="all")
        labels = labels.sample(min(len(labels), MAX_TRAINING_ROWS), random_state=settings.training.seed)
        examples = examples.select(labels.index)
        returning = examples.rows.loc[has_history(examples), "student_id"].nunique()
        meta = {"tasks": tasks, "knows_history": returning >= inputs.MIN_STUDENTS}
        model = OutlookRidge({}, meta | {"probation": settings.probation.model_dump()})
        rows, is_new = examples.rows, model.find_newcomers(examples)
        targets = labels[tasks].reindex(columns=TASKS)
        folds = assign_folds(rows["student_id"], FOLD_COUNT, settings.training.seed)
        held_out = model.fit_linear(examples, targets, folds, settings)
        corrected = cls(model.arrays, model.meta)
        corrections = corrected.fit_corrections(examples, targets, held_out, folds, settings.training.seed)
        if corrections is not None:
            model, held_out = corrected, held_out + corrections
        # After an institution's first term there is no history to learn from, yet the next term's students have
        # one. It then stands in for the share of each result's variance that this model cannot explain.
        unexplained = (((targets - held_out) ** 2).mean() / targets.var()).clip(0, 1).fillna(1)
        model.arrays["history_shares"] = unexplained[RESULTS].to_numpy() * (not model.meta["knows_history"])

        held_out = model.keep_possible(held_out, rows)
        for task in tasks:
            model.arrays |= uncertainty.fit_interval(
                task, held_out[task].to_numpy(), labels[task].to_numpy(), rows, is_new
            )
        if tasks != ["loans"]:
            model.arrays["probation"] = uncertainty.fit_probation(
                held_out, labels["is_on_probation"], rows, settings.probation
            )
        return model

    def predict(self, examples: Examples) -> pd.DataFrame:
        rows = examples.rows
        if rows.empty:
            return pd.DataFrame(index=rows.index, columns=OUTPUTS, dtype=float)
        outputs, is_new = self.keep_possible(self.estimate(examples), rows), self.find_newcomers(examples)
        for task in self.meta["tasks"]:
            outputs[f"{task}_low"], outputs[f"{task}_high"] = uncertainty.find_interval(
                task, outputs[task].to_numpy(), rows, is_new, self.arrays
            )
        if "probation" in self.arrays:
            rule = Probation(**self.meta["probation"])
            outputs["probation_risk"] = uncertainty.find_probation_risk(
                outputs, rows, rule, self.arrays["probation"]
            )
        outputs = outputs.reindex(columns=OUTPUTS)
        # With no day of this term's loans known, a total would read the silence as no borrowing.
        outputs.loc[rows["loans_weekly"].isna(), ["loans", "loans_low", "loans_high"]] = np.nan
        return outputs

    def keep_possible(self, estimates: pd.DataFrame, rows: pd.DataFrame) -> pd.DataFrame:
        clipped = {
            task: uncertainty.clip_to_possible(task, estimates[task], rows) for task in self.meta["tasks"]
        }
        return pd.DataFrame(clipped, index=rows.index).reindex(columns=TASKS)

    def find_newcomers(self, examples: Examples) -> np.ndarray:
        """To a model that has hardly seen a returning student, everyone is new."""
        return ~(has_history(examples) & self.meta["knows_history"])

    def fit_linear(
        self, examples: Examples, targets: pd.DataFrame, folds: np.ndarray, settings: Settings
    ) -> pd.DataFrame:
        """Returns estimates that did not see the student's own labels."""
        rows = examples.rows
        summary = inputs.mark_missing(inputs.summarise_inputs(examples))
        summary = summary.loc[:, summary.std() > 1e-9]
        self.meta["summaries"] = summary.columns.tolist()
        self.meta["categories"] = inputs.list_categories(rows, settings)
        statistics = summary.mean(), summary.std(), summary.min(), summary.max()
        self.arrays["summary_scale"] = np.array(statistics, float)
        scaled, profile = self.encode(examples)
        is_new = self.find_newcomers(examples)
        held_out = count_known(rows)
        for task in self.meta["tasks"]:
            design = self.lay_out(task, rows, scaled, profile, is_new)
            remainder = (targets[task] - held_out[task]).to_numpy()
            self.arrays[f"{task}.linear"], linear = fit_ridge(design, remainder, folds)
            held_out[task] += linear
        return held_out

    def fit_corrections(
        self, examples: Examples, targets: pd.DataFrame, linear: pd.DataFrame, folds: np.ndarray, seed: int
    ) -> np.ndarray | None:
        """What to add to `linear`, the out-of-fold estimates. None if nothing improves on them."""
        return None

    def correct(self, examples: Examples, scaled: np.ndarray, profile: np.ndarray) -> np.ndarray | float:
        return 0.0

    def estimate(self, examples: Examples) -> pd.DataFrame:
        if "campus_means" in self.arrays:  # the baseline that the first release stored
            return inputs.average_history(examples).fillna(
                pd.Series(self.arrays["campus_means"], index=TASKS)
            )
        rows, is_new = examples.rows, self.find_newcomers(examples)
        scaled, profile = self.encode(examples)
        parts = [slice(start, start + ROWS_PER_PASS) for start in range(0, len(rows), ROWS_PER_PASS)]
        estimates = count_known(rows)
        for task in self.meta["tasks"]:
            designs = (
                self.lay_out(task, rows.iloc[part], scaled[part], profile[part], is_new[part])
                for part in parts
            )
            estimates[task] += np.hstack(
                [apply_linear(design, self.arrays[f"{task}.linear"]) for design in designs]
            )
        estimates += self.correct(examples, scaled, profile)
        gaps = (inputs.average_history(examples) - estimates)[RESULTS].fillna(0)
        estimates[RESULTS] += gaps * self.arrays["history_shares"]
        return estimates

    def encode(self, examples: Examples) -> tuple[np.ndarray, np.ndarray]:
        """Standardised summaries, held to the range seen in training and average where missing; the profile."""
        summary = inputs.mark_missing(inputs.summarise_inputs(examples))[self.meta["summaries"]].to_numpy()
        mean, deviation, low, high = self.arrays["summary_scale"]
        scaled = np.nan_to_num((summary.clip(low, high) - mean) / deviation)
        return scaled, inputs.encode_profile(examples.rows, self.meta["categories"])

    @staticmethod
    def lay_out(
        task: str, rows: pd.DataFrame, scaled: np.ndarray, profile: np.ndarray, is_new: np.ndarray
    ) -> np.ndarray:
        """An input's weight may change as the term goes on, for a newcomer, and either side of the average."""
        progress = inputs.find_progress(rows).to_numpy()[:, None]
        time = 2 * progress - 1
        # The factors under one make ridge shrink those terms more.
        factors = [1, time, time**2 - 1 / 3, 0.3 * is_new[:, None], 0.5 * np.sign(scaled)]
        design = np.hstack([*(scaled * factor for factor in factors), profile])
        # The loans still to come are a rate, times what is left of the term.
        return design * (1 - progress) if task == "loans" else design


class OutlookNetwork(OutlookRidge):
    """The regression, corrected by the paper's network as far as held-out students bear out.

    Where they bear out none of it, `fit` gives a plain `OutlookRidge`.
    """

    method = "ridge regression, corrected by a profile-aware multi-task network"

    def fit_corrections(
        self, examples: Examples, targets: pd.DataFrame, linear: pd.DataFrame, folds: np.ndarray, seed: int
    ) -> np.ndarray | None:
        from studpred.models.dapamt.correction import fit_networks

        self.meta = self.meta | {"streams": inputs.list_streams(examples.rows)}
        self.arrays = self.arrays | {"history_range": inputs.find_range(targets)}
        residuals, people = (targets - linear).to_numpy(), number_people(examples.rows["student_id"])
        batches = self.batch(examples, *self.encode(examples))
        networks, corrections = fit_networks(batches, residuals, folds % 2, seed)
        pairs = zip(corrections.T, residuals.T, strict=True)
        shares = np.array([weigh_correction(correction, residual, people) for correction, residual in pairs])
        self.arrays |= networks | {"network_shares": shares}
        return corrections * shares if shares.any() else None

    def correct(self, examples: Examples, scaled: np.ndarray, profile: np.ndarray) -> np.ndarray | float:
        from studpred.models.dapamt.correction import apply_networks

        corrections = apply_networks(self.batch(examples, scaled, profile), self.arrays)
        return corrections * self.arrays["network_shares"]

    def batch(self, examples: Examples, scaled: np.ndarray, profile: np.ndarray) -> Batches:
        from studpred.models.dapamt.batches import Batches

        return Batches(examples, self.meta["streams"], profile, scaled[:, None], self.arrays["history_range"])


def has_history(examples: Examples) -> np.ndarray:
    history = examples.details["history"].dropna(subset=RESULTS, how="all")
    return examples.rows.index.isin(history["row_id"])


def count_known(rows: pd.DataFrame) -> pd.DataFrame:
    """What needs no predicting: the loans so far, with any days of outage at the student's own rate."""
    loans = (rows["loans_weekly"] * (rows["day"] + 1) / 7).fillna(0)
    return loans.to_frame("loans").reindex(columns=TASKS, fill_value=0.0)
