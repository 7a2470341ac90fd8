"""A file as people save it gives the rows of a clean one, or a message that names the cause."""

import csv
import gzip
import io
import zipfile
from datetime import date, datetime
from zoneinfo import ZoneInfo

import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st

from studpred.errors import StudpredError
from studpred.pipeline.import_files import read_file
from studpred.sources.files import grid
from studpred.sources.files.options import Options
from tests.support import query

HEADER = ["term_code", "course_code", "student_id", "grade", "score", "known_date"]
ROWS = [
    ("2024-01", "CAFÉ2", "007", "B, just", 62.5, date(2024, 6, 3)),
    ("2024-01", "MATH1", "NA", "F", 0.0, date(2024, 6, 21)),
]


def list_rows(reading):
    (frame,) = reading.frames.values()
    return [(*row[:-1], row[-1].date()) for row in frame[HEADER].itertuples(index=False)]


def save_workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


@hypothesis_settings(max_examples=60)
@given(
    separator=st.sampled_from(",;\t|"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    ending=st.sampled_from(["\n", "\r\n", "\r"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    decimal=st.sampled_from(".,"),
    dates=st.sampled_from(["%F", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%d-%b-%y", "%B %d, %Y", "%Y%m%d"]),
    spell=st.sampled_from([str, str.upper, lambda name: f" {name.replace('_', ' ').title()} "]),
    above=st.sampled_from([[], [["Results, summer"], []], [["Exported", "by the registry"]]]),
    below=st.sampled_from(
        [[], [[], [""] * 6], [["-"] * 6], [["Total", "", "", "", "62", ""]], [["Printed in July"]]]
    ),
    order=st.permutations(range(6)).map(lambda order: sorted(order, key=lambda column: column != 0)),
)
def test_any_way_of_saving_gives_the_same_rows(
    read, separator, encoding, ending, quoting, decimal, dates, spell, above, below, order
):
    rows = [[*row[:4], str(row[4]).replace(".", decimal), row[5].strftime(dates)] for row in ROWS]
    header, first, second = ([row[column] for column in order] for row in ([*map(spell, HEADER)], *rows))
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, lineterminator=ending, quoting=quoting)
    writer.writerows([*above, header, first, [], second, *below])
    assert list_rows(read("results", text.getvalue().encode(encoding))) == ROWS


@hypothesis_settings(max_examples=40)
@given(st.text(st.characters(categories=["L", "N", "Sm", "So"], min_codepoint=128), min_size=1, max_size=4))
def test_valid_utf8_is_never_taken_for_another_encoding(read, name):
    assert read("students", f"student_id,name\n1,{name}\n").frames["students"]["full_name"][0] == name


@pytest.mark.parametrize(
    ("content", "encoding", "name"),
    [
        ("Жанна".encode("cp1251"), None, "Жанна"),
        ("Γιώργος".encode("cp1253"), None, "Γιώργος"),
        ("Michał Zając".encode("cp1250"), None, "Michał Zając"),
        ("Jiří Dvořák".encode("cp1250"), None, "Jiří Dvořák"),
        ("Renée Lefèvre".encode("cp1252"), None, "Renée Lefèvre"),
        ("Ada\u00a0Okafor".encode(), None, "Ada Okafor"),
        ("王芳".encode("gb18030"), "gb18030", "王芳"),
    ],
)
def test_names_are_stored_as_written(load, warehouse, content, encoding, name):
    load("students", b"student_id,name\n1," + content, encoding=encoding)
    assert query(warehouse, "SELECT full_name FROM core.students") == [(name,)]


@pytest.mark.parametrize(
    ("content", "encoding", "cause"),
    [
        ("Zoë\n2,D".encode() + b"\x92Arcy", None, "mixes encodings"),
        (b"Ren\xe9e\n" + b"2,Al\n" * 5_000 + "3,Zoë".encode(), None, "mixes encodings"),
        ("Zoë\n2,D".encode() + b"\x92Arcy", "utf-8", "line 3: this is not utf-8"),
    ],
    ids=["a stray byte", "UTF-8 far down", "with --encoding"],
)
def test_garbled_names_are_refused(read, content, encoding, cause):
    with pytest.raises(StudpredError, match=f"{cause}.*--encoding"):
        read("students", b"student_id,name\n1," + content, encoding=encoding)


def test_a_workbooks_cell_means_what_it_shows(load, warehouse, tmp_path, offering):
    book = openpyxl.Workbook()
    book.active.append(["Student ID", "Report (%)", "Test /10"])
    for row, values in enumerate([(7, 0.72, 6), (31, 1.1, 9), (450, 0.055, 3)], 2):
        book.active.append(values)
        for column, form in enumerate(["000", "0.0%", "0.0"], 1):
            book.active.cell(row, column).number_format = form
    book.save(tmp_path / "a.xlsx")
    load("gradebook", tmp_path / "a.xlsx", **offering, as_of=date(2025, 10, 20))
    marks = query(
        warehouse, "SELECT student_id, score FROM core.marks WHERE assessment_id = 'report' ORDER BY 1"
    )
    assert marks == [("007", 72), ("031", 110), ("450", 5.5)]


def test_a_workbooks_error_is_not_an_empty_cell(read, tmp_path):
    path = save_workbook(tmp_path / "a.xlsx", Data=[["student_id", "entry_score"], ["1", "#REF!"]])
    with pytest.raises(StudpredError, match="'#REF!' is not a number"):
        read("students", path)


def test_a_zip_is_read_if_it_holds_one_file(load, warehouse, samples, students, tmp_path):
    with zipfile.ZipFile(tmp_path / "export.zip", "w") as archive:
        archive.write(samples / "qualtrics.csv", "Autumn survey.csv")
    load("survey", tmp_path / "export.zip")
    assert query(warehouse, "SELECT sum(rating) FROM core.survey_answers") == [(15,)]
    with zipfile.ZipFile(tmp_path / "export.zip", "a") as archive:
        archive.writestr("Spring survey.csv", "")
    with pytest.raises(StudpredError, match="Unzip it"):
        load("survey", tmp_path / "export.zip")


def test_a_workbook_is_read_from_the_sheet_that_has_the_table(read, tmp_path):
    path = save_workbook(tmp_path / "a.xlsx", Notes=[["Read me"]], Data=[["Results"], [], HEADER, *ROWS])
    assert list_rows(read("results", path)) == ROWS


def test_rival_sheets_need_choosing(read, tmp_path):
    path = save_workbook(tmp_path / "a.xlsx", Draft=[HEADER, ROWS[0]], Final=[HEADER, *ROWS])
    with pytest.raises(StudpredError, match=r"Draft, Final.*--sheet"):
        read("results", path)
    assert list_rows(read("results", path, sheet="final")) == ROWS


def test_a_workbooks_typed_cells_are_never_ambiguous(read, tmp_path):
    row = ("T", "C", 1200345, "F", 1.234, date(2024, 2, 1))
    path = save_workbook(tmp_path / "a.xlsx", Data=[HEADER, row])
    assert list_rows(read("results", path)) == [("T", "C", "1200345", *row[3:])]


@pytest.mark.parametrize(
    ("row", "option", "choice", "column", "expected"),
    [
        ("01/02/2024;5", "date_order", "dmy", "known_date", pd.Timestamp("2024-02-01")),
        ("01/02/2024;5", "date_order", "mdy", "known_date", pd.Timestamp("2024-01-02")),
        ("2024-01-02;1.234", "decimal", "point", "max_score", 1.234),
        ("2024-01-02;1.234", "decimal", "comma", "max_score", 1234),
    ],
)
def test_an_ambiguous_cell_names_the_option_that_settles_it(read, row, option, choice, column, expected):
    text = f"term;course;assessment_id;known_date;max_score\nT;C;A;{row}\n"
    with pytest.raises(StudpredError, match=f"Row 2, column '{column}'.*--{option.replace('_', '-')}"):
        read("assessments", text)
    assert read("assessments", text, **{option: choice}).frames["assessments"][column][0] == expected


@pytest.mark.parametrize(
    ("spelling", "options", "expected"),
    [
        ("2025-07-14 23:30", {}, "2025-07-14 23:30"),
        ("7/14/2025 11:30:00 PM", {}, "2025-07-14 23:30"),
        ("2025-07-14T23:30:00Z", {}, "2025-07-15 00:30"),
        ("2025/07/14 12:30:00 AM GMT+8", {}, "2025-07-13 17:30"),
        ("1752535800.0", {}, "2025-07-15 00:30"),
        ("1752535800", {}, "2025-07-15 00:30"),
        ("2025-07-14 23:30 MDT", {"time_zone": ZoneInfo("America/Denver")}, "2025-07-15 06:30"),
        ("45852.75", {"time_zone": ZoneInfo("UTC")}, "2025-07-14 19:00"),
    ],
)
def test_times_become_campus_local(read, settings, spelling, options, expected):
    campus = settings.campus.model_copy(update={"time_zone": ZoneInfo("Europe/London")})
    london = settings.model_copy(update={"campus": campus})
    reading = read("loans", f"student_id,occurred_at\n1,{spelling}\n", london, **options)
    assert reading.frames["loans"]["occurred_at"][0] == datetime.fromisoformat(expected)


@pytest.mark.parametrize("cells", [['="007"', "NA"], ["'007", " NA "], ["\uff10\uff107", "\uff2eA"]])
def test_ids_stay_text(read, cells):
    reading = read("students", "\n".join(["student_id", *cells]))
    assert reading.frames["students"]["student_id"].tolist() == ["007", "NA"]


def test_ids_that_were_saved_as_numbers_lose_their_decimal(read):
    assert read("students", "student_id\n12.0\n30.0\n").frames["students"]["student_id"].tolist() == [
        "12",
        "30",
    ]


@pytest.mark.parametrize(
    ("kind", "content", "cause"),
    [
        ("students", "", "is empty"),
        ("students", "student_id,name\n", "no rows below its header"),
        ("gradebook", "Student ID,Essay /40\n", "no rows below its header"),
        ("students", "student_id,name\n1,Ann\n#N/A,Bo\n", "Row 3.*a spreadsheet's error"),
        ("students", "login,name\nab,Ann\n", "no column student_id.*--column student_id="),
        ("students", "student_id,Student ID\n1,2\n", "2 columns headed"),
        ("students", "student_id\n1.23457E+11\n", "Row 2.*rounded by a spreadsheet"),
        ("students", 'student_id,name\n1,"Ann\n2,Bo\n', "unclosed quotation mark"),
        ("students", "student_id,name\n1,Ann\n2,Bo\n3,Lee, Cy\n", "row 4: there are more cells"),
        ("students", b"student_id\n1\x00\n", "null character"),
        ("students", "student_id,leftt_date\n1,2024-01-01\n", "Is the column 'leftt_date' left_date"),
        ("loans", "student_id,occurred_at\n1,13/01/2024\n1,01/14/2024\n", "Row 3.*not a date in dmy order"),
        ("loans", "student_id,occurred_at\n1,March 2024\n", "not a date"),
        ("loans", "student_id,occurred_at\n1,2024-03-04 10:00 EST\n", "--time-zone"),
        ("loans", "student_id,occurred_at,event_count\n1,2024-03-04,1.5\n", "not a whole number"),
        ("term_averages", "student_id,term,average\n1,T,about 5\n", "Row 2, column 'average'.*not a number"),
        ("term_averages", "student_id,term,average\n1,T,0.85\n2,T,0.4\n", "fractions"),
        ("term_averages", "student_id,average\n1,50\n", "--term"),
        ("timetable", "a\n1\n", "KIND is one of"),
    ],
)
def test_a_refusal_names_its_cause(read, kind, content, cause):
    with pytest.raises(StudpredError, match=cause):
        read(kind, content)


@pytest.mark.parametrize("start", [grid.ZIP, grid.GZIP, grid.OLD_EXCEL])
def test_a_damaged_file_is_refused(read, start):
    with pytest.raises(StudpredError, match="damaged"):
        read("students", start + b"student_id")


def test_too_many_bytes_are_refused_unread(settings, write):
    path = write("")
    with path.open("wb") as file:
        file.truncate(grid.MAX_BYTES + 1)
    with pytest.raises(StudpredError, match="bytes, and the limit is 1,000,000,000"):
        read_file("students", path, Options(), settings)


def test_a_packed_file_is_measured_unpacked(read, write, tmp_path, monkeypatch):
    monkeypatch.setattr(grid, "MAX_BYTES", 10_000)
    with pytest.raises(StudpredError, match="unpacked"):
        read("students", write(gzip.compress(b"student_id\n" + b"1\n" * 10_000), ".csv.gz"))
    with pytest.raises(StudpredError, match="unpacked"):
        read("students", save_workbook(tmp_path / "a.xlsx", Data=[["student_id"], ["1" * 20_000]]))


@pytest.mark.parametrize(("width", "height", "unit"), [(5_001, 1, "columns"), (5_000, 20_001, "cells")])
def test_too_large_a_grid_is_refused(read, width, height, unit):
    with pytest.raises(StudpredError, match=f"{unit}, and the limit"):
        read("students", "student_id" + ",x" * (width - 1) + "\n1" * height)


def test_one_stray_cell_far_out_does_not_exhaust_memory(read, tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1000000"] = "student_id", "stray"
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(StudpredError, match="cells, and the limit"):
        read("students", tmp_path / "a.xlsx")
