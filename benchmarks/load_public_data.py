"""Loads three public data sets through `studpred import`, each into a warehouse of its own.

    python -m benchmarks.load_public_data DATA_FOLDER OUTPUT_FOLDER [NAME ...] [--server URL]

OUTPUT_FOLDER/NAME gets the settings, the prepared files and, without --server, an embedded warehouse.
None of the three says in which year it was collected, and each lacks some ids. What is made up for it is
stated beside its steps, and no figure may rest on that.
"""

import argparse
import os
import shlex
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from urllib.parse import urlsplit

import pandas as pd
from psycopg2 import sql

from studpred.warehouse.database import Database

Steps = list[list[str | Path]]  # the arguments of each `studpred import`

WELLBEING_SETTINGS = """\
# 1 is "strongly agree". The `.rec` columns are reversed copies, and are left out.
[survey]
levels = 5
experience_items = [
    "sr1", "sr2", "sr3", "comp1", "comp2", "comp3", "auto1", "auto2", "auto3", "gp1", "gp2", "gp3",
]
outcomes = { pa = ["pa1", "pa2", "pa3"], lm = ["lm1", "lm2", "lm3"] }
"""
WESTERN_SETTINGS = """\
# These bands give the file's own `Class` column: good, fair and weak.
[grading]
grades = [
    { code = "G", outcome = "passed", min_score = 70 },
    { code = "F", outcome = "passed", min_score = 51 },
    { code = "W", outcome = "failed", min_score = 0 },
]
"""
CARDS_SETTINGS = """\
[outlook]
streams = ["library"]
"""
WESTERN_DATES = {
    "Quiz01 [10]": "2019-09-23",
    "Assignment01 [8]": "2019-10-07",
    "Midterm Exam [20]": "2019-10-21",
    "Assignment02 [12]": "2019-11-04",
    "Assignment03 [25]": "2019-11-25",
    "Final Exam [35]": "2019-12-16",
}
CARD_TERMS = pd.DataFrame(
    {
        "term_code": ["1", "2", "3"],
        "start_date": ["2013-09-01", "2014-02-24", "2014-09-01"],
        "end_date": ["2014-01-21", "2014-07-15", "2015-01-20"],
    }
)


def prepare_wellbeing(data: Path, folder: Path) -> Steps:
    """Holzer et al. (2021), AERA Open, CC BY 4.0.

    The file imports as published. It has no ids or dates, so the responses are anonymous, belong to no term
    or course, and all get one made-up date.
    """
    (folder / "studpred.toml").write_text(WELLBEING_SETTINGS, encoding="utf-8")
    return [["survey", data / "data.csv", "--as-of", "2020-06-30"]]


def prepare_western(data: Path, folder: Path) -> Steps:
    """Injadat, Moubayed, Nassif and Shami (2020), Western University, MIT licence.

    The term, the course code and every date are made up. Assessments fall due, and are marked, in the order
    of their columns: two rows added below the header say so.
    """
    (folder / "studpred.toml").write_text(WESTERN_SETTINGS, encoding="utf-8")
    dates = pd.DataFrame([{"Student ID": label, **WESTERN_DATES} for label in ("Due", "Marked")])
    marks = pd.read_csv(data / "marks.csv", dtype="str")
    pd.concat([dates, marks])[marks.columns].to_csv(folder / "marks.csv", index=False)
    offering = ["--term", "2019F", "--course", "WESTERN", "--start", "2019-09-02", "--end", "2019-12-20"]
    reading = ["--as-of", "2019-12-20", "--out-of", "100", "--column", "result=Course Grade"]
    return [["gradebook", folder / "marks.csv", *offering, *reading]]


def prepare_cards(data: Path, folder: Path) -> Steps:
    """DataCastle's student rank competition.

    The years are made up, and each term runs from its first event to its last. There are no courses, so
    everyone takes one made-up offering a term. The term average is the percentile of the class rank, with
    100 for the best, and is known on the term's last day.
    """
    (folder / "studpred.toml").write_text(CARDS_SETTINGS, encoding="utf-8")

    def read(name: str, *columns: str) -> pd.DataFrame:
        names = ["term_code", "student_id", *columns]
        rows = pd.read_csv(data / name, sep="\t", dtype="str", skiprows=1, names=names, index_col=False)
        return rows.merge(CARD_TERMS)

    def find_days(events: pd.DataFrame) -> pd.Series:
        start = pd.to_datetime(events["start_date"])
        year = start.dt.year + (events["day"].str[:2].astype(int) < start.dt.month)
        return year.astype(str) + "-" + events["day"].str[:2] + "-" + events["day"].str[2:]

    ranks = read("ranks.txt", "rank").astype({"rank": int})
    class_size = ranks.groupby("term_code")["rank"].transform("size")
    ranks["average"] = 100 * (class_size - ranks["rank"]) / (class_size - 1)
    ranks["known_date"] = ranks["end_date"]
    swipes = read("library-gate.txt", "day", "time").assign(place="library")
    swipes["occurred_at"] = pd.to_datetime(find_days(swipes) + swipes["time"], format="%Y-%m-%d%H%M%S")
    loans = read("loans.txt", "book", "day").assign(occurred_at=find_days)

    files = [
        ("terms", "", CARD_TERMS),
        ("offerings", "", CARD_TERMS[["term_code"]].assign(course_code="ALL")),
        ("students", "", ranks[["student_id"]].drop_duplicates()),
        ("enrolments", "", ranks[["term_code", "student_id"]].assign(course_code="ALL")),
        ("term_averages", "", ranks[["term_code", "student_id", "average", "known_date"]]),
    ]
    # A file covers the days from its first event to its last. One for each term leaves the holidays unknown.
    for dataset, events, more in (("swipes", swipes, ["place"]), ("loans", loans, [])):
        for term, rows in events.groupby("term_code"):
            files.append((dataset, f"-{term}", rows[["student_id", "occurred_at", *more]]))
    steps: Steps = []
    for dataset, part, rows in files:
        rows.to_csv(path := folder / f"{dataset}{part}.csv", index=False)
        steps.append([dataset, path])
    return steps


DATA_SETS: dict[str, Callable[[Path, Path], Steps]] = {
    "wellbeing-survey": prepare_wellbeing,
    "western-gradebook": prepare_western,
    "campus-cards": prepare_cards,
}


def load(name: str, data_folder: Path, folder: Path, url: str | None = None) -> dict[str, str]:
    """Loads into the database at `url`, or an embedded one. Returns the variables that lead commands to it."""
    folder = folder.absolute()
    folder.mkdir(parents=True, exist_ok=True)
    variables = {"STUDPRED_CONFIG": str(folder / "studpred.toml")}
    variables |= {"STUDPRED_DATABASE_URL": url} if url else {"STUDPRED_HOME": str(folder)}
    # Made-up terms must never reach the user's own warehouse.
    inherited = {key: value for key, value in os.environ.items() if not key.startswith("STUDPRED_")}
    for step in DATA_SETS[name](data_folder / name, folder):
        arguments = ["studpred", "import", *map(str, step)]
        print("$", shlex.join(arguments), flush=True)
        subprocess.run([sys.executable, "-m", *arguments], env=inherited | variables, check=True)
    return variables


def create_database(server_url: str, name: str) -> str:
    """A database of that name must not exist, since it may be somebody's."""
    with Database(server_url, "the server") as server, server.connection.cursor() as cursor:
        cursor.execute(sql.SQL("CREATE DATABASE {}").format(sql.Identifier(name)))
    return urlsplit(server_url)._replace(path=f"/{name}").geturl()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data_folder", type=Path, help=f"holds {', '.join(DATA_SETS)}")
    parser.add_argument("output_folder", type=Path)
    parser.add_argument("names", nargs="*", default=list(DATA_SETS), metavar="NAME", help="default: all")
    parser.add_argument("--server", metavar="URL", help="create a database for each on this PostgreSQL")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(DATA_SETS):
        parser.error(f"{min(unknown)} is not one of {', '.join(DATA_SETS)}")
    for name in arguments.names:
        url = arguments.server and create_database(arguments.server, name)
        variables = load(name, arguments.data_folder, arguments.output_folder / name, url)
        if url:
            variables["STUDPRED_DATABASE_URL"] = f"<the database {name}>"  # the URL may hold a password
        print(f"To use {name}:", shlex.join(f"{key}={value}" for key, value in variables.items()), "\n")


if __name__ == "__main__":
    main()
