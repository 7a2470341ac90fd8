"""A toy family whose right answers are known, to test the gate without the real models' cost."""

import numpy as np
import pandas as pd
import pytest

from studpred.errors import NotEnoughData
from studpred.features.examples import Examples
from studpred.models.family import Family, Model
from studpred.models.risk import compute_brier_losses, measure_risk


class Rate(Model):
    method = "the overall rate"

    @classmethod
    def fit(cls, examples, labels, settings):
        return cls({}, {"rate": labels["is_at_risk"].mean()})

    def predict(self, examples):
        return pd.DataFrame({"risk": self.meta["rate"]}, index=examples.rows.index)


class Line(Model):
    method = "a straight line"

    @classmethod
    def fit(cls, examples, labels, settings):
        if len(labels) < 20:
            raise NotEnoughData("fewer than 20 rows")
        return cls({"line": np.polyfit(examples.rows["signal"], labels["is_at_risk"], 1)}, {})

    def predict(self, examples):
        risk = np.polyval(self.arrays["line"], examples.rows["signal"]).clip(0, 1)
        return pd.DataFrame({"risk": risk}, index=examples.rows.index)


@pytest.fixture
def toy_family():
    return Family(
        name="toy",
        model=Line,
        baseline=Rate,
        datasets=(),
        load=None,
        loss_name="Brier score",
        compute_losses=compute_brier_losses,
        measure=measure_risk,
    )


@pytest.fixture
def make_examples():
    def make(strengths, students=600):
        """One term for each strength: how closely the label follows the signal in that term."""
        random = np.random.default_rng(0)
        rows = pd.DataFrame(
            {"term_code": term, "course_code": "C", "student_id": f"{term}-{number}", "strength": strength}
            for term, strength in strengths.items()
            for number in range(students)
        )
        rows = rows.assign(
            signal=random.random(len(rows)), day=rows.index % 3 * 7, as_of=pd.Timestamp("2024-01-01")
        )
        chance = 0.5 + rows.pop("strength") * (rows["signal"] - 0.5)
        return Examples(rows), pd.DataFrame({"is_at_risk": (random.random(len(rows)) < chance).astype(int)})

    return make
