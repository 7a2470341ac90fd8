"""Every family that gives a student a risk has a complete card."""

import numpy as np
import pandas as pd
import pytest

from studpred.reporting import model_card_plots
from tests.commands import run_command
from tests.support import query

RISK_FAMILIES = """
SELECT DISTINCT family, version_id FROM model.score_runs JOIN model.scores USING (run_id)
CROSS JOIN jsonb_object_keys(outputs) AS key WHERE key LIKE '%risk' AND student_id IS NOT NULL
"""


def test_every_risk_has_its_calibration_and_audit(trained_warehouse, tmp_path):
    families = dict(query(trained_warehouse, RISK_FAMILIES))
    assert {"early_warning", "dapamt"} <= set(families)
    for family, version_id in families.items():
        assert run_command("models", "card", version_id, "--output", tmp_path / "card.html").returncode == 0
        card = (tmp_path / "card.html").read_text()
        for part in (f"Version {version_id}", 'id="conclusion"', ">Calibration<", ">Fairness<"):
            assert part in card, (family, part)
        assert " object at 0x" not in card


def test_calibration_reaches_the_few_highest_risks(monkeypatch):
    risks = np.repeat([0.05, 0.35, 0.92], [2000, 3, 30])
    scored = pd.DataFrame({"student_id": range(len(risks)), "risk": risks, "is_at_risk": risks > 0.5})
    monkeypatch.setattr(model_card_plots, "_draw", lambda curves, *_, **__: curves)
    points = model_card_plots.plot_calibration({"model": scored}, "failed")["model"]
    assert sorted(points) == pytest.approx([0.05, 0.92], abs=0.001), (
        "three students make no point of their own"
    )
