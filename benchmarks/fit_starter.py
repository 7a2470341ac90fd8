"""Fits the starter model, on openly licensed data that no benchmark scores.

    python -m benchmarks.fit_starter DATA_FOLDER

The folder holds `oulad/`, `campuses/ohio/` and `western-gradebook/`. Each set is read only up to the date below.
"""

import argparse
import json
from dataclasses import asdict
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import logit

from benchmarks.load_public_data import WESTERN_DATES
from benchmarks.support import open_scratch_server
from studpred.models.early_warning import FAMILY, starter
from studpred.models.early_warning.design import SOURCE_NAMES, Design
from studpred.models.early_warning.inputs import build_inputs, find_prior
from studpred.models.early_warning.model import share_out_students
from studpred.models.early_warning.regression import Regression, fit_regression
from studpred.models.early_warning.topics import TOPICS
from studpred.models.early_warning.topics.activity import TYPE_PREFIX
from studpred.pipeline.examples import load_training
from studpred.pipeline.import_files import import_file
from studpred.pipeline.ingest import load_frames
from studpred.settings import Settings
from studpred.sources.files.options import Options
from studpred.warehouse.database import Database
from studpred.warehouse.migrations import open_warehouse

CUT_OFFS = {"oulad": date(2013, 9, 30), "ohio": date(2021, 12, 31), "western": date(2019, 12, 31)}
CREDITS = [
    "Open University Learning Analytics Dataset, term 2013B. Kuzilek, Hlosta and Zdrahal (2017), CC BY 4.0.",
    "Canvas gradebooks before 2022. Jeremy Grifski, Ohio State University, CC0.",
    "Student performance gradebook. Injadat, Moubayed, Nassif and Shami (2020), Western University, MIT licence.",
]
# These mean something else on every campus. Of a class as a whole, only how much of it is marked carries over.
LOCAL_INPUTS = (f"activity/{TYPE_PREFIX}", "background/", "classmates/", "credits/", "enrolment/standing")
MARKED_SHARE = "classmates/marked_share"
# The data holds too little on the other topics to say what they take over from a missing source.
LEARNED_TOPICS = ["missed", "marks", "lateness", "activity"]
# Gains and weights each depend on the other.
ROUNDS = 3
# Only one of the sets has activity, summed by the month. What tells its measures apart would not carry elsewhere.
ACTIVITY_TRUST = 0.1


def import_western(warehouse: Database, path: Path) -> None:
    """It has no dates, so the work is taken to be marked in the order of its columns."""
    table = pd.read_csv(path, encoding="utf-8-sig").rename(columns={"Student ID": "student_id"})
    offering = {"term_code": "2019F", "course_code": "WESTERN"}
    work = pd.DataFrame({"assessment_id": list(WESTERN_DATES), "due_date": list(WESTERN_DATES.values())})
    marks = table.melt("student_id", list(WESTERN_DATES), "assessment_id", "score").dropna()
    results = table[["student_id"]].assign(
        score=table["Course Grade"].clip(upper=100), known_date="2019-12-20"
    )
    frames = {
        "terms": pd.DataFrame([{"term_code": "2019F", "start_date": "2019-09-02", "end_date": "2019-12-20"}]),
        "offerings": pd.DataFrame([offering | {"pass_mark": 50}]),
        "students": table[["student_id"]],
        "enrolments": table[["student_id"]].assign(**offering),
        "results": results.assign(**offering),
        "assessments": work.assign(**offering, weight=work["assessment_id"].str.extract(r"\[(\d+)\]")[0]),
        "marks": marks.assign(**offering, known_date=marks["assessment_id"].map(WESTERN_DATES)),
    }
    load_frames(warehouse, Settings(), "western", frames, CUT_OFFS["western"])


def load_rows(data: Path) -> pd.DataFrame:
    """The training rows of all three, each with its `campus` and `is_at_risk`."""
    tables = []
    with open_scratch_server() as server:
        for campus, as_of in CUT_OFFS.items():
            with open_warehouse(server.create_database(campus)) as warehouse:
                if campus == "western":
                    import_western(warehouse, data / "western-gradebook" / "marks.csv")
                elif campus == "oulad":
                    import_file(warehouse, Settings(), "oulad", data / "oulad", Options())
                else:
                    import_file(warehouse, Settings(), "folder", data / "campuses" / campus, Options())
                examples, labels = load_training(warehouse, Settings(), FAMILY, as_of)
            print(f"{campus}: {', '.join(examples.rows['term_code'].unique())}")
            tables.append(examples.rows.assign(campus=campus, is_at_risk=labels["is_at_risk"]))
    return pd.concat(tables, ignore_index=True)


def fit_starter(rows: pd.DataFrame) -> dict:
    """Each campus's own share of failures is an offset, which a new campus's setting then takes the place of."""
    names = [name for name in build_inputs(rows, TOPICS) if not name.startswith(LOCAL_INPUTS)] + [
        MARKED_SHARE
    ]
    design, shares = Design.build(rows, names), share_out_students(rows)
    priors = [find_prior(name, TOPICS) for name in names]
    means, variances = (
        np.array([prior.mean for prior in priors]),
        np.array([prior.variance for prior in priors]),
    )
    variances *= np.where([name.startswith("activity/") for name in names], ACTIVITY_TRUST, 1)
    offsets = logit(rows.groupby("campus")["is_at_risk"].transform("mean")).to_numpy()
    start = Regression.from_weights(means, design)
    random = np.random.default_rng(0)
    for _ in range(ROUNDS):
        fitted = fit_regression(
            design, rows["is_at_risk"].to_numpy(), shares, start, variances, random, offsets
        )
        fitted.gains[:, ~np.isin(design.topics, LEARNED_TOPICS)] = 0
        start.gains[:] = fitted.gains
    arrays = {name: array.astype(float).round(4).tolist() for name, array in asdict(fitted).items()}
    meta = {"fitted_on": CREDITS, "inputs": names, "topics": design.topics, "sources": SOURCE_NAMES}
    return {"meta": meta, "arrays": arrays}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    starter.PATH.write_text(
        json.dumps(fit_starter(load_rows(parser.parse_args().data)), indent=1) + "\n", "utf-8"
    )
    print(f"Wrote {starter.PATH}")


if __name__ == "__main__":
    main()
