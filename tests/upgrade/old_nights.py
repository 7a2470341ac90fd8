"""Run by the first release's code, not today's: a few nights in the life of a simulated campus.

`python old_nights.py SERVER_FOLDER` leaves three warehouses on that server. `first_release` is as it stood before
the upgrade. `first_release_later` has run one night more, and the sources stand at that night.
`first_release_baselines` has scored that night again, with every family rolled back to its baseline.
"""

import json
import math
import os
import sys
from datetime import timedelta
from pathlib import Path

import studpred
from studpred.cli import app
from studpred.local.campus import simulate
from studpred.local.postgres import EmbeddedPostgres
from studpred.models import MODEL_NAMES
from studpred.pipeline import gate
from studpred.threads import use_one_thread
from studpred.warehouse.database import Database

NIGHTS = 3


def run(*arguments):
    assert not app([str(argument) for argument in arguments], standalone_mode=False), arguments


def query(statement, url=None):
    with Database(url or os.environ["STUDPRED_DATABASE_URL"]) as database:
        cursor = database.connection.cursor()
        cursor.execute(statement)
        return cursor.fetchall() if cursor.description else None


def run_night(campus):
    campus.advance_to(campus.as_of + timedelta(days=1))
    run("ingest", "--as-of", campus.as_of)
    run("score", "--as-of", campus.as_of)


def train_both_kinds(campus):
    """A larger campus could hold either kind for any family. Here the models serve, with the baselines behind."""
    for gate.NOISE_LIMIT in (math.inf, -math.inf):
        run("train", "--as-of", campus.as_of)


def import_gradebook(campus):
    """For a course that no source knows."""
    students = query("SELECT student_id FROM core.students WHERE left_date IS NULL ORDER BY 1 DESC LIMIT 12")
    rows = [f"{student_id},{8 + place},{38 - 2 * place}" for place, (student_id,) in enumerate(students)]
    Path("marks.csv").write_text("\n".join(["Student ID,Quiz /20,Essay /40", *rows]))
    ((term, start, end),) = query(
        "SELECT term_code, start_date, end_date FROM core.terms ORDER BY 2 DESC LIMIT 1"
    )
    options = ["--term", term, "--course", "EVE101", "--start", start, "--end", end, "--as-of", campus.as_of]
    run("import", "gradebook", "marks.csv", *options)
    return [str(option) for option in options]


def answer_requests(campus):
    """What staff do between nights. Returns whom it concerned."""
    listed = query("SELECT student_id, adviser_id FROM reporting.student_watchlist ORDER BY rank, student_id")
    (contacted, adviser), (opted_out, _), (erased, _) = [row for row in listed if row[1]][:3]
    Path("contacts.csv").write_text(
        f"student_id,contact_date,contact_note\n{contacted},{campus.as_of},Phoned\n"
    )
    run("import", "contacts", "contacts.csv")
    run("student", "opt-out", opted_out)
    run("student", "erase", erased, "--yes")
    query("CREATE ROLE old_registry LOGIN PASSWORD 'test'; CREATE ROLE old_adviser LOGIN PASSWORD 'test'")
    run("access", "grant", "old_registry", "--registry")
    run("access", "grant", "old_adviser", "--adviser", adviser)
    return {"contacted": contacted, "adviser": adviser, "opted_out": opted_out, "erased": erased}


def main(server):
    assert Path(studpred.__file__).is_relative_to(os.environ["PYTHONPATH"])
    use_one_thread()
    campus = simulate(
        lambda name: server.create_database(f"old_{name}"), Path("campus"), students=150, seed=7
    )
    os.environ.update(campus.environment, STUDPRED_DATABASE_URL=server.create_database("first_release"))
    run("ingest", "--as-of", campus.as_of)
    train_both_kinds(campus)
    run("score", "--as-of", campus.as_of)
    facts = answer_requests(campus) | {"gradebook_options": import_gradebook(campus)}
    for _ in range(NIGHTS - 1):
        run_night(campus)
    os.environ["STUDPRED_DATABASE_URL"] = server.create_database("first_release_later", "first_release")
    run_night(campus)
    os.environ["STUDPRED_DATABASE_URL"] = server.create_database(
        "first_release_baselines", "first_release_later"
    )
    for family in MODEL_NAMES:
        run("models", "rollback", family)
    run("score", "--as-of", campus.as_of)
    facts |= {"environment": campus.environment, "next_night": str(campus.as_of)}
    Path("facts.json").write_text(json.dumps(facts))


if __name__ == "__main__":
    main(EmbeddedPostgres(Path(sys.argv[1])))
