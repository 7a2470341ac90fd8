"""The block matcher against the literal one, and the paper's own examples."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from studpred.errors import NotEnoughData
from studpred.evaluation.experiments import fig as experiment
from studpred.features.coursework import Plan
from studpred.models.fig.alignment import align
from studpred.models.fig.matching import average_by_category, compute_similarities, retrieve_best
from tests.courses import literal_fig as literal
from tests.courses.invented import on

A, B = np.eye(2)


def match(query, cases, grades):
    votes, confidences = retrieve_best(
        np.array([query]), np.array(cases), np.array(grades), np.ones(len(query))
    )
    return votes[0], confidences[0]


@pytest.mark.parametrize(("mark", "similarity"), [(0.7, 1), (0.75, 0.5), (0.62, 0.2), (0.8, 0), (0.1, 0)])
def test_similarity_falls_to_zero_at_a_gap_of_ten_percent(mark, similarity):
    assert match([0.7], [[mark]], [A])[1] == pytest.approx(similarity, abs=1e-5)


def test_swapped_homework_marks_differ_item_by_item_and_agree_in_the_mean():
    marks = np.array([[0.9, 0.5], [0.5, 0.9]])
    means, _ = average_by_category(marks, np.array(["homework", "homework"]), np.ones(2))
    assert match(marks[0], marks[1:], [A])[1] == pytest.approx(0, abs=1e-6)
    assert match(means[0], means[1:], [A])[1] == pytest.approx(1)


def test_three_as_and_a_b_are_a_prediction_rate_of_75_percent():
    votes, _ = match(
        [0.9, 0.8], [[0.92, 0.8], [0.88, 0.8], [0.9, 0.82], [0.9, 0.78], [0.9, 0.77]], [A, A, A, B, B]
    )
    assert votes @ A == pytest.approx(0.75)


def test_a_similarity_of_two_and_a_half_in_four_is_a_confidence_of_62_and_a_half_percent():
    assert match([0.9, 0.8, 0.7, 0.6], [[0.9, 0.8, 0.75, 0.3]], [A])[1] == pytest.approx(0.625)


@given(st.integers(0, 10**6), st.integers(1, 6), st.integers(1, 40), st.sampled_from([0.1, 0.5]))
def test_blocks_match_the_literal_matcher(seed, features, case_count, tolerance):
    random = np.random.default_rng(seed)
    marks = random.choice([np.nan, 0, *np.arange(60, 81, 2) / 100], (5 + case_count, features))
    queries, cases, weights = marks[:5], marks[5:], random.integers(1, 4, features).astype(float)
    grades = random.integers(3, size=case_count)
    found = np.vstack([block.copy() for _, block in compute_similarities(queries, cases, weights, tolerance)])
    expected = [
        [literal.compute_confidence(query, case, weights, tolerance) for case in cases] for query in queries
    ]
    assert_allclose(found, expected, atol=1e-5)
    for query, votes, confidence in zip(
        queries, *retrieve_best(queries, cases, np.eye(3)[grades], weights), strict=True
    ):
        tied, best = literal.retrieve(query, cases, grades, weights)
        assert_allclose([*votes, confidence], [*np.bincount(tied, minlength=3) / len(tied), best], atol=1e-5)


def test_many_queries_are_matched_in_bounded_memory():
    marks = np.random.default_rng(0).random((4000, 4))
    grades = np.eye(2)[np.arange(len(marks)) % 2]
    tracemalloc.start()
    votes, _ = retrieve_best(marks, marks, grades, np.ones(4))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (votes == grades).all()
    assert peak < 8e6  # all the similarities would take 64 MB


def build_plan(*items):
    titles, categories, due_days = zip(*items, strict=True)
    return Plan(
        np.array(titles), np.array(categories), np.full(len(items), 1 / len(items)), np.array(due_days, float)
    )


PAST = build_plan(("essay 1", "essay", 20), ("quiz", "quiz", 40), ("essay 2", "essay", 80))


@pytest.mark.parametrize(
    ("items", "pairs"),
    [
        ([("report", "essay", 22), ("test", "quiz", 40), ("essay 2", "essay", 80)], {0: 0, 1: 1, 2: 2}),
        ([("talk", "oral", 5), ("essay 1", "essay", 20), ("quiz", "quiz", 40)], {1: 0, 2: 1}),
        ([("project", "essay", 78)], {0: 2}),
        ([("quiz", "quiz", 10), ("essay 1", "essay", 50)], {0: 1, 1: 0}),
        ([("a", "essay", np.nan), ("b", "quiz", np.nan), ("c", "essay", np.nan)], {0: 0, 1: 1, 2: 2}),
        ([("a", "essay", np.nan)], {0: 0}),
    ],
    ids=["renamed", "added", "dropped", "moved", "undated", "undated and unfinished"],
)
def test_assessments_are_lined_up_across_years(items, pairs):
    assert dict(zip(*align(build_plan(*items), PAST), strict=True)) == pairs


def test_the_experiment_grows_the_library_for_both_matchers(invented, settings, tmp_path):
    overall, by_offering, by_size = experiment.run(invented, settings, on("T2", 0), tmp_path).values()
    assert list(overall.index) == ["item by item", "category means", "commonest grade"]
    assert list(by_offering.index) == ["ART T1", "BACK T1", "BIO T1", "CHEM T1", "EASY T1"]
    assert by_offering.loc["EASY T1", "item by item"] == 1  # everyone there gets an A
    assert 0.3 < by_offering.loc["ART T1", "item by item"] < 0.7  # a student who met themself would give 1
    assert (
        by_size["cases"].is_monotonic_increasing
        and by_size["confidence, item by item"].is_monotonic_increasing
    )
    assert len(list(tmp_path.glob("*.png"))) == 2


def test_the_experiment_says_what_it_needs(invented, settings, tmp_path):
    with pytest.raises(NotEnoughData, match="needs an offering"):
        experiment.run(invented, settings, on("T1", 50), tmp_path)
