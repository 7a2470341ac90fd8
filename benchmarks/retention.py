"""The retention model beside four rivals, all computed in this run on the same students.

    python -m benchmarks.retention FOLDER --terms A,B,C --day 111

The folder is imported into a throw-away warehouse, with a `[signals.NAME]` section for each of its signals, and
each term is replayed by the code behind `studpred backtest --family retention`. The rivals learn from the same
labels, and from the same day of each earlier term.
"""

import argparse
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path

import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.support import open_scratch_warehouse, print_markdown
from studpred.features.cohort import Cuts
from studpred.models.retention import FAMILY, STUDENT_KEY
from studpred.models.risk import measure_risk
from studpred.pipeline.backtest import backtest, choose_nights
from studpred.pipeline.examples import match_labels
from studpred.pipeline.import_files import import_file
from studpred.settings import Settings
from studpred.sources.files.options import Options
from studpred.warehouse.database import Database
from studpred.warehouse.frames import read_frame

# Credits, scores and failures (this term, the last, and in all), the entry score and the time since entry.
PLAIN_FACTS = [
    "credits", "term_score", "term_unpassed_share", "last_credits", "last_score", "last_unpassed_share",
    "earned_credits", "mean_score", "earlier_unpassed", "earlier_terms", "entry_days", "entry_score",
]  # fmt: skip


def predict_rivals(warehouse: Database, settings: Settings, term_code: str, day: int) -> Iterator[pd.Series]:
    """Each rival's risks, by `STUDENT_KEY`."""
    eve, cuts = choose_nights(warehouse, FAMILY, term_code, [day])
    terms = read_frame(warehouse, "models/training:terms")
    terms = terms[
        terms["term_code"].isin(FAMILY.choose_training(warehouse, settings, eve).nights["term_code"])
    ]
    # A shorter term is cut at its own last day.
    nights = terms.assign(as_of=(terms["start_date"] + timedelta(days=day)).clip(upper=terms["end_date"]))
    training = FAMILY.load(warehouse, settings, Cuts(nights.assign(reads_courses=False), eve)).rows
    labels = match_labels(training, FAMILY.load_labels(warehouse, settings, eve), FAMILY)["is_at_risk"]
    test = FAMILY.load(warehouse, settings, cuts).rows.set_index(STUDENT_KEY)

    for rows in (training, test):
        rows["passed_nothing"] = (rows["term_unpassed_share"] == 1) * 1.0
    signals = dict.fromkeys(training.filter(regex="/value$"), 0)
    known = [name for name in PLAIN_FACTS if training[name].notna().any()] + list(signals)
    regression = make_pipeline(SimpleImputer(add_indicator=True), StandardScaler(), LogisticRegression())
    trees = GridSearchCV(
        HistGradientBoostingClassifier(learning_rate=0.05, early_stopping=False, random_state=0),
        {"max_depth": [2, 5], "max_iter": [60, 300]},
        scoring="neg_log_loss",
        cv=3,
    )
    for name, rival, facts in (
        ("The term's pass share alone", regression, ["term_unpassed_share"]),
        ("The same, with a step for passing nothing", regression, ["term_unpassed_share", "passed_nothing"]),
        ("Logistic regression", regression, known),
        ("Boosted trees", trees, known),
    ):
        rival.fit(training.loc[labels.index].fillna(signals)[facts], labels)
        yield pd.Series(rival.predict_proba(test.fillna(signals)[facts])[:, 1], test.index, name=name)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--terms", required=True, type=lambda codes: codes.split(","))
    parser.add_argument("--day", required=True, type=int, help="from each term's start")
    arguments = parser.parse_args()
    names = [
        name for path in arguments.folder.glob("signals.csv*") for name in pd.read_csv(path)["name"].unique()
    ]
    settings = Settings.model_validate({"signals": {name: {} for name in names}})
    with open_scratch_warehouse() as warehouse:
        import_file(warehouse, settings, "folder", arguments.folder, Options())
        replayed = backtest(warehouse, settings, FAMILY.name, arguments.terms, [arguments.day])
        rivals = pd.concat(
            pd.concat(predict_rivals(warehouse, settings, code, arguments.day), axis="columns")
            for code in arguments.terms
        )
    labels = replayed.labels
    risks = labels[STUDENT_KEY].join(rivals, on=STUDENT_KEY).drop(columns=STUDENT_KEY)
    risks["studpred"] = replayed.predictions["risk"]
    measures = {name: measure_risk(risk.to_frame("risk"), labels) for name, risk in risks.items()}
    print_markdown(
        f"{len(labels):,} students' terms, after {labels['is_at_risk'].mean():.1%} of which they left",
        pd.DataFrame(measures).T.rename_axis("Model"),
        digits=4,
    )
    print("\nServed:", replayed.methods)


if __name__ == "__main__":
    main()
