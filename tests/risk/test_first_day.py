"""A campus with no finished term gets a provisional list, through the commands that it would run."""

from datetime import timedelta

import pandas as pd

from tests.commands import run_command
from tests.support import query


def read_risks(warehouse):
    return pd.DataFrame(query(warehouse, "SELECT * FROM reporting.course_risk WHERE risk IS NOT NULL"))


def test_the_starter_serves_at_the_level_of_one_setting_until_a_model_is_trained(
    campus, campus_warehouse, tmp_path
):
    night = campus.terms[0].start_date + timedelta(days=45)
    assert "provisional" in run_command("score", "--as-of", night).stdout
    risks = read_risks(campus_warehouse)
    assert risks["is_provisional"].all() and risks["basis"].str.startswith("Provisional").all()
    assert risks.nlargest(20, "risk")["reasons"].notna().all()
    assert 0.1 < risks["risk"].mean() < 0.35
    assert query(campus_warehouse, "SELECT * FROM reporting.student_watchlist WHERE is_provisional")
    assert (
        "The starter model serves"
        in run_command("train", "--as-of", night, "--family", "early_warning").stdout
    )
    assert len(query(campus_warehouse, "SELECT version_id FROM model.versions")) == 1
    assert run_command("models", "card", 1, "--output", tmp_path / "card.html").returncode == 0

    (tmp_path / "low.toml").write_text("[training]\nusual_failure_share = 0.05\n")
    assert run_command("score", "--as-of", night, STUDPRED_CONFIG=tmp_path / "low.toml").returncode == 0
    assert read_risks(campus_warehouse)["risk"].mean() < 0.6 * risks["risk"].mean()

    assert "promoted" in run_command("train", "--as-of", campus.as_of, "--family", "early_warning").stdout
    assert run_command("score", "--as-of", campus.as_of).returncode == 0
    assert not read_risks(campus_warehouse)["is_provisional"].any()


def test_a_backtest_uses_it_on_the_first_term_and_compares_the_rest(campus, campus_warehouse, tmp_path):
    terms = [term.code for term in campus.terms[:2]]
    result = run_command("backtest", "--term", ",".join(terms), "--output", tmp_path / "risks.csv")
    assert result.returncode == 0, result.stderr
    methods = [line.split(maxsplit=1)[1] for line in result.stdout.splitlines() if line.strip()[:7] in terms]
    assert "starter" in methods[0] and "starter" not in methods[1]
    (auc_line,) = (line for line in result.stdout.splitlines() if line.strip().startswith("AUC"))
    assert auc_line.count(" to ") == 3
    risks = pd.read_csv(tmp_path / "risks.csv")
    assert list(risks)[:5] == ["term_code", "course_code", "student_id", "day", "risk"]
    assert risks["risk"].notna().all()
    assert risks.groupby("term_code", sort=False)["baseline_risk"].count().gt(0).tolist() == [False, True]
