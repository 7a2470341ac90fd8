"""The stacked networks against the literal ones, and the paper's own examples."""

from itertools import permutations

import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose

from studpred.errors import NotEnoughData
from studpred.evaluation.experiments import transfer as experiment
from studpred.features.cohort import Cuts
from studpred.features.transfer_paper import load_raw_counts
from studpred.models.transfer import paper
from studpred.models.transfer.network import append_ones, compute_logits, draw_weights, take
from studpred.models.transfer.training import Stack
from studpred.settings import Settings
from tests.courses import literal_transfer as literal
from tests.courses.invented import on
from tests.support import query

COURSES = literal.invent_courses()


def list_parameters(weights):
    """One network of a stack, in the order of `nn.Module.parameters`."""
    first, second, second_bias, output, output_bias = weights
    return [first[:, :-1], first[:, -1], second, second_bias[:, 0], output, output_bias[:, 0]]


def copy_network(weights):
    network = literal.build_network(weights[0].shape[1] - 1)
    for parameter, values in zip(network.parameters(), list_parameters(weights), strict=True):
        parameter.data = torch.tensor(values)
    return network


@pytest.fixture
def problem():
    """Two groups of three networks with biases that are not zero, and 20 batches for each group."""
    random = np.random.default_rng(0)
    weights = [
        layer + random.normal(0, 0.1, layer.shape).astype(np.float32)
        for layer in draw_weights(2, 3, 7, random)
    ]
    inputs = random.normal(size=(50, 7)).astype(np.float32)
    return weights, inputs, (inputs[:, 0] > 0).astype(np.float32), random.integers(50, size=(20, 2, 9))


def test_outputs_and_gradients_match_the_literal_network(problem):
    weights, inputs, targets, batches = problem
    stack = Stack(weights, append_ones(inputs), targets)
    stack.backpropagate(torch.from_numpy(batches[0]))
    gradients = [
        found.numpy().reshape(shape) for found, shape in zip(stack.layer_gradients, stack.shapes, strict=True)
    ]
    logits = compute_logits(weights, append_ones(inputs))
    for index in np.ndindex(2, 3):
        network, batch = copy_network(take(weights, index)), batches[0, index[0]]
        assert_allclose(logits[index], literal.compute_logits(network, inputs), atol=1e-5)
        literal.compute_loss(network, torch.tensor(inputs[batch]), torch.tensor(targets[batch])).backward()
        for parameter, found in zip(
            network.parameters(), list_parameters(take(gradients, index)), strict=True
        ):
            assert_allclose(found, parameter.grad, atol=1e-6)


@pytest.mark.parametrize(("rate", "decay"), [(0.001, 0.0), (0.01, 0.3)])
def test_each_network_of_a_stack_trains_as_it_would_alone(problem, rate, decay):
    weights, inputs, targets, batches = problem
    stack = Stack(weights, append_ones(inputs), targets)
    stack.train(batches, rate, decay)
    for index in np.ndindex(2, 3):
        network = copy_network(take(weights, index))
        optimiser = torch.optim.AdamW(network.parameters(), rate, eps=1e-7, weight_decay=decay)
        literal.train(network, optimiser, inputs, targets, batches[:, index[0]])
        trained = list_parameters(take(stack.copy_weights(), index))
        for parameter, found in zip(network.parameters(), trained, strict=True):
            assert_allclose(found, parameter.detach(), atol=2e-5)


def test_six_pages_meet_seven_and_the_seventh_is_empty():
    """The example in section 4.3."""
    first, second = COURSES[0].features, COURSES[1].features
    aligned = second.reindex(columns=paper.line_up(first.columns, second.columns), fill_value=0)
    assert aligned["page"].shape[1] == 7
    assert_allclose(aligned["page"].iloc[:, :6], second["page"])
    assert not aligned["page", 6].any()


def test_every_pair_is_lined_up_as_in_algorithm_1():
    for first, second in permutations([course.features for course in COURSES], 2):
        columns = paper.line_up(first.columns, second.columns)
        for table, padded in zip(
            (first, second), literal.build_common_representation(first, second), strict=True
        ):
            assert_allclose(table.reindex(columns=columns, fill_value=0), padded)


def test_a_pair_without_padding_matches_the_literal_pair_with_it():
    source, target, ladder = COURSES[4], COURSES[2], (0, 1, 3)  # each has features that the other lacks
    folds, random = paper.deal_folds(target.targets, np.random.default_rng(1)), np.random.default_rng(2)
    [pretrained] = paper.pretrain(source, [target.features.columns], 3, random)
    found = paper.cross_validate(take(pretrained, [0] * paper.FOLDS), target, folds, ladder, random)

    random = np.random.default_rng(2)  # the same starting weights and batches
    source_inputs, inputs = literal.build_common_representation(source.features, target.features)
    learner = literal.TorchLearner(inputs.shape[1])
    learner.network = copy_network(take(draw_weights(1, 1, inputs.shape[1], random), (0, 0)))
    batches = [batch[0] for batch in paper.draw_batches([np.arange(len(source_inputs))], 3, random)]
    literal.train(
        learner.network, literal.build_optimiser(learner.network), source_inputs, source.targets, batches
    )
    pools = [np.flatnonzero(folds != fold) for fold in range(paper.FOLDS)]
    rungs = [list(paper.draw_batches(pools, epochs, random)) for epochs in (0, 1, 2)]
    for fold in range(paper.FOLDS):
        tuned = learner.copy_weights()
        for rung, batches in enumerate(rungs):
            assert all((folds[batch[fold]] != fold).all() for batch in batches)
            literal.train(
                tuned.network, tuned.optimiser, inputs, target.targets, [batch[fold] for batch in batches]
            )
            expected = literal.compute_logits(tuned.network, inputs[folds == fold])
            assert_allclose(found[rung, 0, folds == fold], expected, atol=1e-4)


def test_the_protocol_learns_on_all_20_pairs_but_not_from_shuffled_labels():
    def measure(courses):
        results = list(paper.run_pairs(courses, np.random.default_rng(0), (0, 40)))
        assert {(result.source, result.target) for result in results} == set(permutations(range(5), 2))
        hits = [(np.array([r.tuned[-1], r.scratch[-1]]) > 0) == courses[r.target].targets for r in results]
        return np.hstack(hits).mean(1)

    shuffle = np.random.default_rng(0).permutation
    assert (measure(COURSES) > 0.63).all()
    assert (
        measure([paper.Course(course.features, shuffle(course.targets)) for course in COURSES]) < 0.56
    ).all()


def test_the_papers_table_4_gives_its_table_5():
    """Accuracies in ten-thousandths: the baseline, then transfer after 0, 10 and 100 epochs."""
    table_4 = {
        experiment.SCRATCH: "7627 6094 7667 7047 7563 6333 7424 5591 6011 7144 5650 6263 5498 6735 7096 6196 7715 7955 6811 6646",  # noqa: E501
        0: "6106 6172 7524 8227 5675 6371 5889 8644 6306 6538 6207 6008 4112 8379 4641 4988 8156 8644 5375 6902",
        10: "7701 6414 7988 8382 8128 6387 8087 8561 5975 8234 5941 5817 5916 8644 8310 5892 8156 8303 5758 7621",
        100: "7768 5968 7847 8465 8061 6762 7916 8114 6077 8394 5885 6388 6272 8553 8322 6458 8329 8553 6538 7947",
    }
    accuracy = pd.DataFrame({name: np.array(row.split(), float) / 1e4 for name, row in table_4.items()})
    tests = experiment.compare_pairs(accuracy[[0, 10, 100]], accuracy[[experiment.SCRATCH]])
    assert tests["pairs won"].tolist() == ["10 of 20", "16 of 20", "18 of 20"]
    # Untuned transfer is worse on average, so the paper's 0.2449 is the other tail.
    assert_allclose(tests["p"].astype(float), [1 - 0.2449, 0.0051, 0.0002], atol=5e-5, rtol=0.01)


def test_raw_counts_are_the_views_and_marks_known_on_the_night(changed):
    query(changed, "DELETE FROM core.daily_activity WHERE activity_id = 'a1'")  # the first of two pages
    query(changed, "UPDATE core.assessments SET title = 'Mid-term exam' WHERE title = 'Essay 0'")
    nights = pd.DataFrame(
        {"term_code": ["T1"], "course_code": "ART", "as_of": pd.to_datetime([on("T1", 58)])}
    )
    table = load_raw_counts(changed, Cuts(nights, on("T1", 58)))["T1", "ART"]
    assert [name for name in table.columns if name[0] in ("page views", "mark")] == [
        ("mark", 0),
        ("page views", 0),
    ]
    facts = "SELECT student_id, sum(event_count) FROM core.daily_activity WHERE activity_id = 'a2' AND event_date <= %s"
    views = dict(query(changed, facts + " GROUP BY 1", on("T1", 58)))
    marks = dict(query(changed, "SELECT student_id, score / 10 FROM core.marks WHERE assessment_id = 'T11'"))
    assert_allclose(table["page views", 0], [views.get(student, 0) for student in table.index])
    assert_allclose(table["mark", 0], [marks.get(student, 0) for student in table.index], atol=1e-5)


def test_the_experiment_writes_the_papers_tables_and_plots(invented, tmp_path):
    settings = Settings(training={"experiment_offerings": 3})
    offerings, accuracy, auc, tests = experiment.run(invented, settings, on("T3", 0), tmp_path).values()
    assert len(offerings) == 3 and len(accuracy) == 6
    assert list(accuracy) == ["majority", "from scratch", 0, 10, 20, 30, 40, 50, 100, 150]
    shares = offerings["share passed"][accuracy.index.get_level_values("target")]
    assert_allclose(accuracy["majority"], np.maximum(shares, 1 - shares), atol=0.01)
    assert auc[150].mean() > 0.75
    assert tests.loc[150, experiment.EQUAL_SCRATCH] == pytest.approx(accuracy["from scratch"].mean())
    assert tests.loc[150, "pairs won"].endswith("of 6")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["accuracy-by-epochs.png", "gain-by-pair.png"]


def test_the_experiment_says_what_it_needs(invented, settings, tmp_path):
    with pytest.raises(NotEnoughData, match="needs two offerings"):
        experiment.run(invented, settings, on("T1", 50), tmp_path)
