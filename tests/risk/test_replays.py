"""Backtests and the drift check, which both replay past nights."""

import pandas as pd
import pytest

from studpred.errors import StudpredError
from studpred.models import EARLY_WARNING
from studpred.models.early_warning import FAMILY
from studpred.models.risk import measure_risk
from studpred.pipeline.backtest import backtest
from studpred.pipeline.drift import check_drift
from studpred.pipeline.import_files import import_file
from studpred.sources.files.options import Options
from tests.support import query


@pytest.fixture
def find_drifting(campus, campus_settings, campus_warehouse, model):
    def find():
        cuts = FAMILY.choose_scoring(campus_warehouse, campus_settings, campus.as_of)
        tonight = FAMILY.load(campus_warehouse, campus_settings, cuts)
        rows = tonight.rows.join(model.predict(tonight))
        check_drift(campus_warehouse, campus_settings, FAMILY, model, rows, campus.as_of)
        checked = query(campus_warehouse, "SELECT * FROM model.drift")
        assert "risk score" in {row.quantity for row in checked}
        return {row.quantity for row in checked if row.is_drifting}

    return find


def test_a_changed_marking_scale_is_drift_and_an_ordinary_term_is_not(
    campus, campus_warehouse, find_drifting
):
    assert find_drifting() == set()
    query(
        campus_warehouse,
        "UPDATE core.marks SET score = score / 5 WHERE term_code = %s",
        campus.terms[-1].code,
    )
    assert "mean mark" in find_drifting()


def test_a_lost_source_is_drift_and_a_new_one_is_not(campus, campus_warehouse, find_drifting):
    start = campus.terms[-1].start_date
    query(campus_warehouse, "DELETE FROM core.coverage WHERE covered_date >= %s", start)
    assert "online actions in four weeks" in find_drifting()
    query(campus_warehouse, "TRUNCATE core.coverage")
    query(
        campus_warehouse,
        "INSERT INTO core.coverage SELECT 'activity', generate_series(%s::date, %s, '1 day')",
        start,
        campus.as_of,
    )
    assert "online actions in four weeks" not in find_drifting()


@pytest.mark.parametrize(
    ("term", "day", "message"),
    [("1999", 34, "no term '1999'"), ("2024AUT", 400, "day 400")],
)
def test_an_impossible_backtest_says_why(campus_warehouse, campus_settings, term, day, message):
    with pytest.raises(StudpredError, match=message):
        backtest(campus_warehouse, campus_settings, EARLY_WARNING, [term], [day])


@pytest.mark.slow
def test_oulad_gives_the_protocols_rows(real_data, warehouse, settings, run_studpred, tmp_path):
    import_file(warehouse, settings, "oulad", real_data / "oulad", Options())
    result = run_studpred("backtest", "--term", "2014B", "--days", "34,64,94,124", "--output", "risks.csv")
    assert result.returncode == 0, result.stderr
    risks = pd.read_csv(tmp_path / "risks.csv")
    assert risks.groupby("day")["risk"].count().tolist() == [4371, 4239, 4113, 4006]
    aucs = [measure_risk(rows, rows)["AUC"] for _, rows in risks.groupby("day")]
    assert sum(aucs) / 4 > 0.835 and aucs[0] < 0.85  # any higher so early would be a leak
