"""What holds for `transfer` and `fig` alike."""

import pandas as pd
import pytest

from studpred.errors import NotEnoughData
from studpred.models import load_family
from studpred.pipeline.score import score_family
from studpred.pipeline.train import train_family
from studpred.warehouse.store import pack_model
from tests.courses.invented import on
from tests.support import query


@pytest.fixture(scope="module", params=["transfer", "fig"])
def family(request):
    return load_family(request.param)


def test_the_same_data_gives_the_same_model(family, model, training, settings):
    models = model, family.model.fit(*training, settings)
    assert len({pack_model(fitted.arrays, fitted.meta)["payload_sha256"] for fitted in models}) == 1


def test_shuffled_labels_give_chance(family, training, settings):
    """The students tested share offerings with those trained on, so their true results are there to be leaked."""
    examples, labels = training
    students = pd.factorize(labels["student_id"])[0]
    results = labels.drop_duplicates("student_id")[["outcome", "grade", "score", "is_at_risk"]]
    shuffled = labels.assign(**results.sample(frac=1, random_state=0).iloc[students].set_axis(labels.index))
    known, unseen = shuffled[students % 2 == 0], shuffled[students % 2 == 1]
    found = family.model.fit(examples.select(known.index), known, settings).predict(
        examples.select(unseen.index)
    )
    assert family.measure(found, unseen)["AUC"] == pytest.approx(0.5, abs=0.06)
    truth = labels.loc[unseen.index, "is_at_risk"]
    assert ((found["risk"] - truth) ** 2).mean() > 0.93 * truth.var()


def test_six_students_are_not_enough_history(family, training, settings):
    examples, labels = training
    own = labels[labels["course_code"] == "TINY"]
    for method in (family.model, family.baseline):
        with pytest.raises(NotEnoughData, match="not enough history"):
            method.fit(examples.select(own.index), own, settings)


def test_training_is_skipped_before_any_term_has_finished(family, changed, settings):
    assert "skipped" in train_family(changed, settings, family.name, on("T1", 50))


def test_the_pipeline_promotes_the_model_and_stores_its_predictions(
    family, model, load_night, changed, settings
):
    assert "so the model is used." in train_family(changed, settings, family.name, on("T3", -1))
    score_family(changed, settings, family.name, on("T3", 65))
    stored = dict(query(changed, "SELECT student_id, (outputs ->> 'risk')::float FROM model.scores"))
    expected = model.report(load_night(65)).set_index("student_id")["risk"].to_dict()
    assert stored == pytest.approx(expected, abs=1e-5)
