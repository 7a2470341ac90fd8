"""The survey model in production, and its baseline. Torch is imported only once there is work for it."""

import numpy as np
import pandas as pd

from studpred.errors import NotEnoughData
from studpred.features.cream import ITEM, OUTCOME
from studpred.features.examples import Examples
from studpred.models.cream.report import gather_people, summarise_offerings
from studpred.models.family import Model
from studpred.models.ridge import apply_linear, assign_folds, fit_ridge, number_people, weigh_correction
from studpred.settings import Settings

MIN_RESPONDENTS = 50
MAX_TRAINING_ROWS = 30_000
FOLD_COUNT = 5
MAX_VALIDATION_ROWS = 1500
SLOPE_ROWS = 128
ROWS_PER_PASS = 5000
HIDDEN_ROW_SHARE, HIDDEN_ANSWER_SHARE = 0.25, 0.3


class LinearRatings(Model):
    """Ridge regression. It is the baseline, and the very path that the networks correct."""

    method = "ridge regression on the ratings"

    @classmethod
    def fit(cls, examples: Examples, labels: pd.DataFrame, settings: Settings) -> LinearRatings:
        survey, seed = settings.survey, settings.training.seed
        rows = examples.rows.sample(min(len(labels), MAX_TRAINING_ROWS), random_state=seed)
        labels = labels.loc[rows.index]

        def list_answered(frame: pd.DataFrame, prefix: str) -> list[str]:
            students = rows["student_id"]
            given = frame.filter(regex=f"^{prefix}").notna()
            counts = given[students.isna()].sum() + given.groupby(students).any().sum()
            return counts.index[counts >= MIN_RESPONDENTS].tolist()

        items, outcomes = list_answered(rows, ITEM), list_answered(labels, OUTCOME)
        if not items or not outcomes:
            raise NotEnoughData(
                f"fewer than {MIN_RESPONDENTS} respondents rated their experience and an outcome"
            )
        rows = rows.dropna(subset=items, how="all")
        ratings, targets = rows[items].to_numpy(float), labels.loc[rows.index, outcomes].to_numpy(float)
        codes = [item.removeprefix(ITEM) for item in items]
        questions = [survey.questions.get(code, code) for code in codes]
        meta = {"items": items, "outcomes": outcomes, "levels": survey.levels, "questions": questions}
        folds = assign_folds(rows["student_id"], FOLD_COUNT, seed)
        model = LinearRatings({}, meta)
        held_out = model.fit_linear(ratings, targets, folds)
        people = number_people(rows["student_id"])
        if networks := cls.fit_networks(ratings, targets, held_out, folds, people, survey.levels, seed):
            model = cls(model.arrays | networks, meta)
        model.arrays["slopes"] = model.measure_slopes(ratings[:SLOPE_ROWS])
        return model

    def measure_slopes(self, ratings: np.ndarray) -> np.ndarray:
        """[items, outcomes]: how far the prediction moves when one rating alone is a point higher."""
        slopes = []
        for item in range(ratings.shape[1]):
            lower, higher = ratings.copy(), ratings.copy()
            given = np.nan_to_num(ratings[:, item], nan=self.arrays["means"][item].round())
            lower[:, item] = (given - np.arange(len(given)) % 2).clip(1, self.meta["levels"] - 1)
            higher[:, item] = lower[:, item] + 1
            slopes.append((self.estimate(higher) - self.estimate(lower)).mean(axis=0))
        return np.stack(slopes)

    def read_ratings(self, examples: Examples) -> pd.DataFrame:
        """The items that the model knows, for responses that answered any of them on its scale."""
        ratings = examples.rows.reindex(columns=self.meta["items"]).astype(float)
        return ratings.where(ratings <= self.meta["levels"]).dropna(how="all")

    def predict(self, examples: Examples) -> pd.DataFrame:
        ratings = self.read_ratings(examples)
        estimates = self.estimate_on_scale(ratings.to_numpy())
        return pd.DataFrame(estimates, ratings.index, self.meta["outcomes"]).reindex(examples.rows.index)

    def report(self, examples: Examples) -> pd.DataFrame:
        items, outcomes = self.meta["items"], self.meta["outcomes"]
        answers = self.read_ratings(examples)
        answers = answers.join(examples.details["observed"].set_index("row_id").reindex(columns=outcomes))
        people, answers = gather_people(examples.rows.loc[answers.index], answers)
        ratings, observed = answers[items].to_numpy(float), answers[outcomes].to_numpy(float)
        filled = self.fill_gaps(ratings) + self.arrays["means"]
        return summarise_offerings(people, ratings, filled, self.estimate_on_scale(ratings), observed, self)

    def estimate_on_scale(self, ratings: np.ndarray) -> np.ndarray:
        estimates = np.empty((len(ratings), len(self.meta["outcomes"])))
        for start in range(0, len(ratings), ROWS_PER_PASS):
            part = slice(start, start + ROWS_PER_PASS)
            estimates[part] = self.estimate(ratings[part])
        return estimates.clip(1, self.meta["levels"])

    def estimate(self, ratings: np.ndarray) -> np.ndarray:
        """[responses, items] to [responses, outcomes]."""
        return apply_linear(self.lay_out(ratings), self.arrays["linear"])

    def fit_linear(self, ratings: np.ndarray, targets: np.ndarray, folds: np.ndarray) -> np.ndarray:
        """Returns the out-of-fold predictions."""
        # Items are answered by different people, so their covariance needs mending to be a valid one.
        values, vectors = np.linalg.eigh(pd.DataFrame(ratings).cov().fillna(0))
        self.arrays["means"] = np.nanmean(ratings, axis=0)
        self.arrays["covariance"] = (vectors * values.clip(0.05)) @ vectors.T
        self.arrays["level_shares"] = np.nanmean(self.mark_levels(ratings), axis=0)
        design = self.lay_out(ratings)
        weights, held_out = zip(*(fit_ridge(design, target, folds) for target in targets.T), strict=True)
        self.arrays["linear"] = np.column_stack(weights)
        return np.column_stack(held_out)

    @staticmethod
    def fit_networks(
        ratings: np.ndarray,
        targets: np.ndarray,
        linear: np.ndarray,
        folds: np.ndarray,
        people: np.ndarray,
        levels: int,
        seed: int,
    ) -> dict[str, np.ndarray]:
        """The arrays of any networks that improve on `linear`, the out-of-fold predictions."""
        return {}

    def lay_out(self, ratings: np.ndarray) -> np.ndarray:
        """The ratings; then, scaled down so that ridge shrinks them more, terms that let an effect bend."""
        filled = self.fill_gaps(ratings)
        if "level_shares" not in self.arrays:  # a baseline stored by the first release has no such terms
            return filled
        levels = np.nan_to_num(self.mark_levels(ratings) - self.arrays["level_shares"])
        return np.hstack([filled, 0.2 * filled * filled.mean(axis=1, keepdims=True), 0.4 * levels])

    def mark_levels(self, ratings: np.ndarray) -> np.ndarray:
        """One-hot ratings, NaN where unanswered."""
        distances = abs(ratings[..., None] - np.arange(1, self.meta["levels"] + 1))
        return (1 - distances.clip(max=1)).reshape(len(ratings), -1)

    def fill_gaps(self, ratings: np.ndarray) -> np.ndarray:
        """Centred ratings, each gap at its expected value given the other answers."""
        filled = ratings - self.arrays["means"]
        covariance = self.arrays.get("covariance", np.eye(ratings.shape[1]))
        incomplete = np.flatnonzero(np.isnan(filled).any(axis=1))
        for rows in np.split(incomplete, range(ROWS_PER_PASS, len(incomplete), ROWS_PER_PASS)):
            is_given = ~np.isnan(filled[rows])
            among_given = np.where(
                is_given[:, :, None] & is_given[:, None], covariance, np.eye(len(covariance))
            )
            filled[rows] = (
                np.linalg.solve(among_given, np.nan_to_num(filled[rows])[..., None])[..., 0] @ covariance
            )
        return filled


def hide_answers(ratings: np.ndarray, seed: int) -> np.ndarray:
    """Real gaps are too few to teach a network what to make of one. No response loses all its answers."""
    random = np.random.default_rng(seed)
    is_chosen = random.random((len(ratings), 1)) < HIDDEN_ROW_SHARE
    shown = np.where(is_chosen & (random.random(ratings.shape) < HIDDEN_ANSWER_SHARE), np.nan, ratings)
    return np.where(np.isnan(shown).all(axis=1, keepdims=True), ratings, shown)


def orient(ratings: np.ndarray, is_reversed: np.ndarray, levels: int) -> np.ndarray:
    """CREAM gives a rating one meaning for every item, so items on which more is worse are turned round."""
    return np.where(is_reversed, levels + 1 - ratings, ratings)


class AttentionEnsemble(LinearRatings):
    """One CREAM network for each outcome and fold, blended with the regression as held-out students bear out.

    Where they bear out none of it, `fit` gives a plain `LinearRatings`.
    """

    method = "attention networks on the ratings, blended with ridge regression"

    @staticmethod
    def fit_networks(
        ratings: np.ndarray,
        targets: np.ndarray,
        linear: np.ndarray,
        folds: np.ndarray,
        people: np.ndarray,
        levels: int,
        seed: int,
    ) -> dict[str, np.ndarray]:
        from studpred.models.cream import training
        from studpred.models.cream.network import Cream

        members = []
        for target in targets.T:
            known = np.flatnonzero(~np.isnan(target))
            for fold in range(FOLD_COUNT):
                is_held_out = folds[known] == fold
                validation_rows = known[is_held_out][:MAX_VALIDATION_ROWS] if is_held_out.any() else known
                members.append(training.Member(target, known[~is_held_out], validation_rows))
        cream = Cream(ratings.shape[1], levels)
        schedule = training.Schedule(learning_rate=0.01, patience=3, max_epochs=15, max_steps_per_epoch=80)
        is_reversed = (pd.DataFrame(ratings).corrwith(pd.DataFrame(targets).mean(axis=1)) < 0).to_numpy()
        oriented = orient(ratings, is_reversed, levels)
        weights = training.train(cream, hide_answers(oriented, seed), members, schedule, seed)
        corrections = training.predict_held_out(cream, weights, oriented, folds) - linear
        pairs = zip(corrections.T, (targets - linear).T, strict=True)
        shares = np.array([weigh_correction(correction, residual, people) for correction, residual in pairs])
        arrays = {"is_reversed": is_reversed, "networks": weights.numpy(), "network_shares": shares}
        return arrays if shares.any() else {}

    def estimate(self, ratings: np.ndarray) -> np.ndarray:
        from studpred.models.cream.network import Cream
        from studpred.models.cream.training import predict

        levels = self.meta["levels"]
        oriented = orient(ratings, self.arrays["is_reversed"], levels)
        outputs = predict(Cream(ratings.shape[1], levels), self.arrays["networks"], oriented)
        networks = outputs.reshape(-1, FOLD_COUNT, len(ratings)).mean(axis=1).T
        linear = super().estimate(ratings)
        return linear + (networks - linear) * self.arrays["network_shares"]
