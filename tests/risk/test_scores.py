"""The early warning's risks and reasons, trained on the simulated campus."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import logit
from sklearn.linear_model import LogisticRegression

from studpred.errors import NotEnoughData
from studpred.features.cohort import ENROLMENT_KEY
from studpred.features.examples import Examples
from studpred.models.early_warning import design as design_module
from studpred.models.early_warning.inputs import build_inputs
from studpred.models.early_warning.model import DOUBT, EarlyWarning, SimpleWarning
from studpred.models.early_warning.reasons import LEAST_CONTRIBUTION, write_reasons
from studpred.models.early_warning.topics import TOPICS, list_topics
from studpred.models.logistic import fit_logistic
from studpred.models.risk import measure_risk
from studpred.warehouse.store import pack_model
from tests.risk.classroom import Classroom


@pytest.fixture(scope="module")
def split(campus_examples):
    """Earlier terms, and the last finished one."""
    examples = campus_examples[0]
    is_last = examples.rows["term_code"] == examples.rows.sort_values("as_of")["term_code"].iloc[-1]
    return examples.select(examples.rows.index[~is_last]), examples.select(examples.rows.index[is_last])


def test_newtons_method_agrees_with_scikit_learn():
    random = np.random.default_rng(0)
    design, shares = random.normal(size=(500, 4)).astype("float32"), random.uniform(0.2, 1, 500)
    outcomes = (design @ [2, -1, 0, 0.5] + random.logistic(size=500) > 0).astype(int)
    expected = (
        LogisticRegression(alpha=1 / 0.3, fit_intercept=False, tol=1e-8)
        .fit(design, outcomes, shares)
        .coef_[0]
    )
    assert fit_logistic(design, outcomes, shares, np.zeros(4), np.full(4, 0.3)) == pytest.approx(
        expected, abs=1e-3
    )


def test_it_learns_from_real_labels_and_not_from_shuffled_ones(campus_examples, split, settings, monkeypatch):
    labels, (training, test) = campus_examples[1], split
    ours, simple = (
        measure_risk(method.fit(training, labels, settings).predict(test), labels)["AUC"]
        for method in (EarlyWarning, SimpleWarning)
    )
    assert ours > simple > 0.65

    # Random weights on telling inputs rank well or badly by luck, so it takes several shuffles to see chance.
    # Without the starter's weights, that is, which know what to look for whatever the labels say.
    monkeypatch.setattr(EarlyWarning, "find_priors", SimpleWarning.find_priors)
    enrolments = campus_examples[0].rows.groupby(ENROLMENT_KEY).ngroup()
    outcomes = labels["is_at_risk"].groupby(enrolments).first()
    training = training.select(training.rows.index[training.rows["day"].between(30, 60)])
    aucs = []
    for seed in range(12):
        shuffled = labels.assign(is_at_risk=np.random.default_rng(seed).permutation(outcomes)[enrolments])
        aucs.append(measure_risk(EarlyWarning.fit(training, shuffled, settings).predict(test), labels)["AUC"])
    assert np.mean(aucs) == pytest.approx(0.5, abs=0.08)


def test_the_same_data_gives_the_same_bytes(campus_examples, model, campus_settings):
    again = EarlyWarning.fit(*campus_examples[:2], campus_settings)
    assert pack_model(again.arrays, again.meta) == pack_model(model.arrays, model.meta)


def test_taking_a_topic_away_lowers_the_risk_by_what_it_was_said_to_add(campus_examples, model, monkeypatch):
    rows = campus_examples[2].rows
    assert model.meta["mixes"]  # so the trees are part of it
    outputs, contributions = model.explain(rows)
    inputs = build_inputs(rows, list_topics(rows), model.meta["inputs"])
    for topic in contributions:
        without = inputs * ~inputs.columns.str.startswith(f"{topic}/")
        monkeypatch.setattr(design_module, "build_inputs", lambda *_, without=without: without)
        risks = outputs["risk"], model.predict(Examples(rows))["risk"]
        before, after = (logit((risk - DOUBT) / (1 - 2 * DOUBT)) for risk in risks)
        assert np.allclose(before - after, contributions[topic], atol=0.01)


def test_reasons_are_the_students_own_strongest_topics(campus_examples, model):
    rows = campus_examples[2].rows
    report, (_, contributions) = model.report(campus_examples[2]), model.explain(rows)
    alone = {topic.name: write_reasons(rows, contributions, [topic]) for topic in list_topics(rows)}
    for position, reasons in enumerate(report["reasons"]):
        raising = contributions.iloc[position].sort_values(ascending=False)
        topics = raising.index[raising >= LEAST_CONTRIBUTION]
        assert reasons == [str(reason) for topic in topics for reason in alone[topic][position]][:3]
    assert report.nlargest(len(report) // 10, "risk")["reasons"].map(bool).all()


def test_no_reason_cites_a_missing_value(campus_examples):
    rows = campus_examples[0].rows.sample(1500, random_state=0)
    topics = list_topics(rows)
    everything = pd.DataFrame(1.0, rows.index, [topic.name for topic in topics])
    for topic in topics:
        words = " ".join(
            str(reason) for own in write_reasons(rows, everything, [topic]) for reason in own
        ).split()
        assert not {"nan", "nan%", "None", "<NA>"} & {word.strip(";().,") for word in words}
    unknown = pd.DataFrame(np.nan, rows.index, rows.columns)
    assert not any(write_reasons(unknown, everything, topics))


def test_a_class_of_six_in_a_new_course(warehouse, model):
    classroom = Classroom(warehouse, size=6)
    _, weak, *others = classroom.students
    classroom.set_work("Essay 2", due=28)
    classroom.hand_in("Essay 2", [weak, *others], 28)
    classroom.mark("Essay 2", [weak], 35, 25)
    classroom.mark("Essay 2", others, 35, 75)
    classroom.study(classroom.students, range(0, 41, 2))
    classroom.cover(range(41))
    report = model.report(classroom.load(40))
    assert report["reasons"].tolist() == [
        ["Has not handed in Essay 2 (due 12 days ago); 83% of the class has"],
        ["Scored 25% in Essay 2"],  # only four others have a mark, so their average is withheld
        *[[]] * 4,
    ]
    assert report["risk"][:2].min() > 1.5 * report["risk"][2:].max()
    assert report["basis"].str.startswith("Related courses").all()


def test_first_year_students_in_week_one(classroom, model):
    report = model.report(classroom.load(0))
    assert (
        report["risk"].isna().all() and report["not_scored_reason"].str.startswith("Nothing is known").all()
    )

    classroom.study(classroom.students[1:], range(5))
    classroom.cover(range(5))
    report = model.report(classroom.load(4))
    assert report["risk"].between(0.03, 0.7).all() and report["risk"].idxmax() == 0
    assert report["note"].str.contains("without coursework").all()
    assert report["not_scored_reason"].isna().all()
    rows = classroom.load(4).rows
    (silent,), active, *_ = write_reasons(rows, pd.DataFrame({"activity": 1.0}, rows.index), TOPICS)
    assert str(silent) == "No online activity recorded in this course; a typical classmate has 15 actions"
    assert not active


def test_each_score_names_its_basis(campus_examples, settings):
    examples, labels, _ = campus_examples
    courses = examples.rows["course_code"]
    all_passed, usual, rare = courses.value_counts().index[:3]
    labels = labels.assign(is_at_risk=labels["is_at_risk"].mask(courses == all_passed, 0))
    five = examples.rows.loc[courses == rare, "student_id"].unique()[:5]
    training = examples.select(courses.index[(courses != rare) | examples.rows["student_id"].isin(five)])
    last = examples.select(courses.index[examples.rows["day"].between(40, 50)])
    report = EarlyWarning.fit(training, labels, settings).report(last).groupby("course_code")
    assert set(report.get_group(usual)["basis"]) == {"This course's history"}
    for course in (all_passed, rare):
        assert report.get_group(course)["basis"].str.contains("not enough history").all()
        assert report.get_group(course)["risk"].std() > 0.02
    assert (
        SimpleWarning.fit(training, labels, settings).report(last)["basis"].str.startswith("A baseline").all()
    )


def test_a_campus_where_everyone_passed_is_refused_in_words(campus_examples, settings):
    with pytest.raises(NotEnoughData, match="10 who did not"):
        EarlyWarning.fit(campus_examples[0], campus_examples[1].assign(is_at_risk=0), settings)


def test_a_large_course_learns_weights_of_its_own(campus_examples, settings):
    """In one of two courses, the outcome is made to follow lateness alone."""
    rows = campus_examples[0].rows.dropna(subset="lateness")
    rows = rows.assign(
        course_code=np.where(rows.groupby(["term_code", "course_code"]).ngroup() % 2, "A", "B"),
        student_id=rows.index.astype(str),
    )
    is_at_risk = campus_examples[1]["is_at_risk"][rows.index].mask(
        rows["course_code"] == "A", 1 * (rows["lateness"] > 0)
    )
    model = EarlyWarning.fit(Examples(rows), is_at_risk.to_frame().assign(outcome="failed"), settings)
    late = rows[rows["lateness"] > 1]
    in_a, in_b = (model.explain(late.assign(course_code=course))[1]["lateness"].mean() for course in "AB")
    assert in_a > in_b + 0.3
