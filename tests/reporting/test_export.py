"""Exports keep ids as they are and text as text, and the watchlist comes back with contacts in it."""

import csv
import stat
from datetime import datetime

import openpyxl
import pandas as pd
import pytest

from studpred.errors import StudpredError
from studpred.pipeline.import_files import import_file
from studpred.reporting import export
from studpred.reporting.export import export_table, write_table
from studpred.reporting.tables import Scope
from studpred.sources.files.options import Options
from tests.reporting.scores import ANNS, BOBS, HOSTILE_NAMES, NIGHT, TERM, read_column, read_everything
from tests.support import query


def read_csv(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def read_excel(path):
    sheet = openpyxl.load_workbook(path).active
    assert not [cell for row in sheet for cell in row if cell.data_type == "f" or cell.hyperlink]
    names, *rows = sheet.values
    return [dict(zip(names, row, strict=True)) for row in rows]


@pytest.mark.parametrize(("suffix", "read"), [(".csv", read_csv), (".xlsx", read_excel)])
def test_every_table_exports_whole(published, tmp_path, suffix, read):
    for table, rows in read_everything(published).items():
        path = tmp_path / f"{table}{suffix}"
        export_table(published, table, path)  # one that nobody has written in can be replaced
        assert export_table(published, table, path) == len(rows) == len(read(path))
        assert not rows or set(rows[0]._fields) <= set(read(path)[0])
        assert stat.S_IMODE(path.stat().st_mode) == 0o600


def test_excel_keeps_ids_and_names_as_text(published, tmp_path):
    export_table(published, "course_risk", tmp_path / "risks.xlsx", Scope(adviser="ann"))
    rows = read_excel(tmp_path / "risks.xlsx")
    assert {row["student_id"]: row["full_name"] for row in rows} == HOSTILE_NAMES
    assert (rows[0]["term_code"], rows[0]["as_of"], rows[0]["risk"]) == (TERM, datetime(2025, 2, 10), 0.9)


def test_csv_keeps_ids_and_defuses_formulas(published, tmp_path):
    export_table(published, "course_risk", tmp_path / "risks.csv", Scope(adviser="ann"))
    names = {row["student_id"]: row["full_name"] for row in read_csv(tmp_path / "risks.csv")}
    expected = HOSTILE_NAMES | {"007": "'=1+1", "2024-01": "' @SUM(1)"}
    expected["'=A1"] = expected.pop("=A1")
    assert names == expected


def test_a_frame_is_written_the_same_way(tmp_path):
    frame = pd.DataFrame({"id": ["007", "-x"], "day": pd.to_datetime([NIGHT, None]), "change": [-0.5, None]})
    write_table(frame, tmp_path / "frame.csv")
    assert read_csv(tmp_path / "frame.csv") == [
        {"id": "007", "day": "2025-02-10", "change": "-0.5"},
        {"id": "'-x", "day": "", "change": ""},
    ]


def test_a_limited_export_holds_what_the_advisers_own_login_would(published, connect_as, tmp_path):
    # With these, Ann has all but four of the class in MATH, and all but four in ART too.
    query(published, "UPDATE core.students SET adviser_id = 'ann' WHERE student_id = ANY (%s)", BOBS[:2])
    ann = connect_as(published, "ann")
    for table in read_everything(published):
        export_table(published, table, tmp_path / "limited.csv", Scope(adviser="ann"))
        export_table(ann, table, tmp_path / "own.csv")
        assert read_csv(tmp_path / "limited.csv") == read_csv(tmp_path / "own.csv"), table


@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
def test_contacts_written_into_the_watchlist_import_back(published, settings, tmp_path, suffix):
    path = tmp_path / f"watchlist{suffix}"
    export_table(published, "student_watchlist", path, Scope(adviser="ann"))
    if suffix == ".csv":
        rows = pd.DataFrame(read_csv(path)).assign(contact_date=str(NIGHT), contact_note="Phoned")
        rows.to_csv(path, index=False)
    else:
        book = openpyxl.load_workbook(path)
        for day, note in book.active["D2:E4"]:
            day.value, note.value = NIGHT, "Phoned"
        book.save(path)
    assert "3 new or changed" in import_file(published, settings, "contacts", path, Options())
    notes = read_column(published, "contacts", "contact_note")
    assert {student for student in notes if notes[student]} == {ANNS[0], ANNS[2], ANNS[3]}


def test_a_refused_export_leaves_the_old_file(published, tmp_path, monkeypatch):
    path = tmp_path / "old.xlsx"
    path.write_text("last week's")
    monkeypatch.setattr(export, "EXCEL_ROWS", 20)
    for arguments, cause in [
        (("risk_history", path), "Write a .csv file"),
        (("core.demographics", path), "no reporting table"),
        (("course_risk", path, Scope(adviser="ann", programme="Arts")), "No current student"),
        (("course_risk", tmp_path / "missing" / "new.csv"), "Cannot write"),
        (("course_risk", tmp_path), "not an ordinary file"),
    ]:
        with pytest.raises(StudpredError, match=cause):
            export_table(published, *arguments)
    assert list(tmp_path.iterdir()) == [path] and path.read_text() == "last week's"


def test_the_commands_work_with_an_advisers_own_login(published, connect_as, run_studpred, tmp_path):
    as_ann = {"STUDPRED_DATABASE_URL": connect_as(published, "ann").url}
    assert run_studpred("export", **as_ann).stdout.startswith("Wrote 3 rows")
    assert "already exists" in run_studpred("export", **as_ann).stderr
    assert run_studpred("report", **as_ann).returncode == 0
    page = (tmp_path / "studpred-report.html").read_text()
    assert "Adviser ann" in page and "bob" not in page
