"""Production case-based reasoning: a distribution over grades from weighted neighbours, adapted to the student."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import Self

import numpy as np
import pandas as pd

from studpred.anonymity import FEWEST_PEOPLE
from studpred.features.coursework import Gradebook, Plan, open_gradebooks
from studpred.features.examples import Examples
from studpred.models.fig import library
from studpred.models.fig.matching import average_by_category, compute_similarities, weigh_neighbours
from studpred.models.fig.regression import GradeRegression
from studpred.settings import Settings

# A student can be in each of a course's offerings, so this many cases are at least five people.
MIN_NEIGHBOURS = FEWEST_PEOPLE * library.MAX_OFFERINGS
# Missed work sits this far below a mark of zero, so that the two are alike but not the same.
MISSED = -0.25
# What training chooses among. The first of each is used when there is nothing to choose on.
TOLERANCES = (0.5, 0.2)
BLENDS = (
    (0.3, 0.2, 0.5),
    (0.8, 0.1, 0.1),
)  # the weight on single assessments, category means and the overall mean
BREADTHS = (4, 2, 8)  # neighbours, as a multiple of the square root of the number of cases
CAUTIONS = (
    8,
    2,
    32,
)  # how many neighbours of a grade it takes to move half way from the regression's estimate
# A count of neighbours is quoted only if its share is this close to the forecast's.
CLOSE_ENOUGH = 0.2
TUNING_NIGHTS, TUNING_QUERIES = 40, 2400


@dataclass(frozen=True)
class Comparison:
    """One class on one night, beside its course's cases on the same day."""

    positions: np.ndarray  # in `rows`
    queries: np.ndarray  # students × features
    cases: np.ndarray  # cases × features
    weights: np.ndarray  # the three parts of a blend × features
    # Cases × twice the scale: the grade each got, one-hot, then what the regression expected of them.
    evidence: np.ndarray
    students: np.ndarray

    def count_neighbours(self, breadth: float) -> int:
        return int(np.clip(breadth * np.sqrt(len(self.cases)), MIN_NEIGHBOURS, len(self.cases)))


def describe(gradebook: Gradebook, plan: Plan, is_compared: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Features for both of the paper's matchers and the overall mean, and their weights in each part of a blend."""
    is_missed, weights = gradebook.is_missed[:, is_compared], plan.weights[is_compared]
    marks = np.where(is_missed, MISSED, gradebook.scores[:, is_compared])
    means, category_weights = average_by_category(marks, plan.categories[is_compared], weights)
    overall, _ = average_by_category(marks, np.zeros(len(weights)), weights)
    parts = [weights, category_weights, np.full(overall.shape[1], weights.sum())]
    part_numbers = np.repeat(range(3), [len(part) for part in parts])
    return np.hstack([marks, means, overall]), (part_numbers == np.arange(3)[:, None]) * np.concatenate(parts)


def adapt(estimates: np.ndarray, evidence: np.ndarray, caution: float) -> np.ndarray:
    """The neighbours' vote, corrected for how the student differs from them: the step that the paper lacks.

    Each grade's weighted count is scaled by the regression's estimate for the student over its estimate for the
    neighbours. Where those are equal, and `caution` is 0, this is the plain weighted vote.
    """
    observed, expected = np.hsplit(evidence, 2)
    adapted = estimates * (observed + caution) / (expected + caution)
    return adapted / adapted.sum(1, keepdims=True)


class CaseModel(GradeRegression):
    method = "similar past students"

    @classmethod
    def fit(cls, examples: Examples, labels: pd.DataFrame, settings: Settings) -> Self:
        model = super().fit(examples, labels, settings)
        grades = pd.Series(model.number_grades(labels), labels.index)
        withdrawals = grades[labels["outcome"] == "withdrawn"]
        cases = library.choose_cases(examples, grades, None if withdrawals.empty else withdrawals.mode()[0])
        arrays, model.meta["courses"] = library.pack_library(library.build_library(examples, cases))
        model.arrays |= arrays
        model.meta["matching"] = model.choose_matching(
            examples, grades, np.random.default_rng(settings.training.seed)
        )
        return model

    def compare(self, examples: Examples, *, is_tuning: bool = False) -> Iterator[Comparison]:
        """Leaves out nights with too few cases. Tuning keeps a class from its own offering, if there is another."""
        rows, grade_rows = examples.rows, np.eye(len(self.meta["scale"]))
        terms, courses, days, progress = (
            rows[name].to_numpy() for name in ("term_code", "course_code", "day", "progress")
        )
        for positions, lines, plan, gradebook in open_gradebooks(examples):
            first = positions[0]
            offerings = library.unpack_course(self.arrays, self.meta["courses"].get(courses[first], []))
            if is_tuning:
                offerings = [past for past in offerings if past.term_code != terms[first]] or offerings
            replays = [(past, *library.replay(past, plan, gradebook, days[first])) for past in offerings]
            replays = [(past, is_present, book) for past, is_present, book in replays if is_present.any()]
            if sum(len(book.scores) for _, _, book in replays) < MIN_NEIGHBOURS + is_tuning:
                continue
            is_matched = ~np.concatenate([book.is_exempt for _, _, book in replays]).all(0)
            is_compared = is_matched & (gradebook.is_expected | gradebook.is_marked)
            queries, weights = describe(gradebook, plan, is_compared)
            cases = np.vstack([describe(book, plan, is_compared)[0] for _, _, book in replays])
            grades = np.concatenate([past.grades[is_present] for past, is_present, _ in replays])
            expected = self.estimate(
                np.vstack([book.summarise(progress[first]) for _, _, book in replays]), progress[first]
            )
            evidence = np.hstack([grade_rows[grades], expected], dtype=np.float32)
            students = np.concatenate([past.students[is_present] for past, is_present, _ in replays])
            yield Comparison(positions, queries[lines], cases, weights, evidence, students)

    def choose_matching(self, examples: Examples, grades: pd.Series, random: np.random.Generator) -> list:
        """The tolerance, blend, breadth and caution with the least log loss on a sample, never matching oneself."""
        rows = examples.rows[examples.rows["course_code"].isin(list(self.meta["courses"]))]
        rows = rows[rows["night_id"].isin(random.permutation(rows["night_id"].unique())[:TUNING_NIGHTS])]
        sample = examples.select(rows.index[np.sort(random.permutation(len(rows))[:TUNING_QUERIES])])
        estimates, truths = self.estimate_rows(sample.rows), grades[sample.rows.index].to_numpy()
        students = library.digest_students(sample.rows["student_id"])
        losses = dict.fromkeys(product(TOLERANCES, BLENDS, BREADTHS, CAUTIONS), 0.0)
        for night in self.compare(sample, is_tuning=True):
            for tolerance, blend in product(TOLERANCES, BLENDS):
                blocks = compute_similarities(night.queries, night.cases, blend @ night.weights, tolerance)
                similarities = np.vstack([block for _, block in blocks])
                is_other = students[night.positions, None] != night.students
                similarities[~is_other] = -1
                for breadth in BREADTHS:
                    evidence = (
                        is_other * weigh_neighbours(similarities, night.count_neighbours(breadth))
                    ) @ night.evidence
                    for caution in CAUTIONS:
                        found = adapt(estimates[night.positions], evidence, caution)
                        chances = found[np.arange(len(found)), truths[night.positions]]
                        losses[tolerance, blend, breadth, caution] -= np.log(chances.clip(min=1e-4)).sum()
        best = min(losses, key=losses.__getitem__)
        return [best[0], list(best[1]), *best[2:]]

    def predict(self, examples: Examples) -> pd.DataFrame:
        rows, (tolerance, blend, breadth, caution) = examples.rows, self.meta["matching"]
        probabilities = self.estimate_rows(rows)
        explanations = self.explain_estimates(rows, probabilities, "Not enough history for this course. ")
        pass_sentences, fail_sentences, evidence_risks = (
            column.to_numpy(copy=True) for _, column in explanations.items()
        )
        for night in self.compare(examples):
            # Early in a course many students have the same marks, and they have the same neighbours.
            _, firsts, copies = np.unique(
                np.nan_to_num(night.queries, nan=9), axis=0, return_index=True, return_inverse=True
            )
            evidence = np.empty((len(firsts), night.evidence.shape[1]))
            counts = np.empty((len(firsts), probabilities.shape[1]))
            for block, similarities in compute_similarities(
                night.queries[firsts], night.cases, blend @ night.weights, tolerance
            ):
                weights = weigh_neighbours(similarities, night.count_neighbours(breadth))
                evidence[block] = weights @ night.evidence
                counts[block] = np.ceil(weights.clip(max=1)) @ night.evidence[:, : counts.shape[1]]
            probabilities[night.positions] = found = adapt(
                probabilities[night.positions], evidence[copies], caution
            )
            has_marks = ~np.isnan(night.queries).all(1)
            at = night.positions
            pass_sentences[at], fail_sentences[at], evidence_risks[at] = self.explain_neighbours(
                counts[copies], found, has_marks
            )
        explanations = explanations.assign(
            pass_sentence=pass_sentences, fail_sentence=fail_sentences, evidence_risk=evidence_risks
        )
        return self.tabulate(probabilities, explanations)

    def explain_neighbours(
        self, counts: np.ndarray, probabilities: np.ndarray, has_marks: np.ndarray
    ) -> tuple[list[str | None], list[str], np.ndarray]:
        """As `explain_estimates`. `counts` is students × the scale: how many of their neighbours got each grade."""
        counts, is_pass = counts.round().astype(int), self.outcomes == "passed"
        totals, passes = counts.sum(1), counts[:, is_pass].sum(1)
        openings = [
            f"Of {total} similar past students"
            if is_similar
            else f"No marks to compare yet. Of {total} past students of this course"
            for total, is_similar in zip(totals.tolist(), has_marks.tolist(), strict=True)
        ]
        fail_sentences = [
            f"{opening}, {tally} failed or withdrew."
            for opening, tally in zip(openings, (totals - passes).tolist(), strict=True)
        ]

        # The scale runs from the best grade, so a running sum counts a grade or better.
        chances = probabilities * is_pass + 1e-12
        likeliest = np.arange(len(counts)), chances.argmax(1)
        tallies, forecasts = counts.cumsum(1)[likeliest], chances.cumsum(1)[likeliest] / chances.sum(1)
        is_borne_out = (counts[likeliest] > 0) & (
            abs(tallies / passes.clip(min=1) - forecasts) <= CLOSE_ENOUGH
        )
        endings = [f"got {grade}{' or better' * (place > 0)}" for place, grade in enumerate(self.grades)]
        if is_pass.sum() == 1:
            endings[0] = "passed"
        facts = zip(openings, tallies.tolist(), likeliest[1].tolist(), is_borne_out.tolist(), strict=True)
        pass_sentences = [
            f"{opening}, {tally} {endings[grade]}." if is_quoted else None
            for opening, tally, grade, is_quoted in facts
        ]
        return pass_sentences, fail_sentences, 1 - passes / totals

    def forget(self, student_id: str) -> bool:
        digest, is_found = library.digest_students(pd.Series([student_id]))[0], False
        for number, *_ in (offering for course in self.meta["courses"].values() for offering in course):
            is_kept = self.arrays[f"{number}.students"] != digest
            if not is_kept.all():
                is_found = True
                for name in library.STUDENT_ARRAYS:
                    self.arrays[f"{number}.{name}"] = self.arrays[f"{number}.{name}"][is_kept]
        return is_found
