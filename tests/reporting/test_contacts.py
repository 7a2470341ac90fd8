"""Contacts, from an exported sheet or by SQL, to the next list and the next sheet."""

import re
import shutil
import subprocess
from datetime import date, datetime
from pathlib import Path

import openpyxl
import psycopg2
import pytest

from tests.reporting.scores import ANNS, BOBS, NIGHT, enrol, on_day, publish_risks, read_column
from tests.reporting.test_export import read_excel
from tests.support import query

HEADER = "student_id,contact_date,contact_kind,contact_note,follow_up_date\n"


@pytest.fixture
def import_sheet(run_studpred, tmp_path):
    def run(text, **environment):
        (tmp_path / "sheet.csv").write_text(text)
        return run_studpred("import", "contacts", "sheet.csv", **environment)

    return run


def read_contacts(warehouse):
    columns = "student_id, contact_kind, contact_note, follow_up_date"
    return query(
        warehouse,
        f"SELECT {columns} FROM reporting.contacts WHERE contact_date >= %s ORDER BY contact_id",
        NIGHT,
    )


def test_only_real_contact_gives_up_a_place(warehouse, import_sheet):
    risks = dict.fromkeys(["tried", "reached", "met", "referred", "unsaid"], 0.9)
    enrol(warehouse, dict.fromkeys(risks, "ann"))
    rows = "".join(f"{kind},{NIGHT},{kind.title() if kind != 'unsaid' else ''},,\n" for kind in risks)
    assert import_sheet(HEADER + rows).returncode == 0
    publish_risks(warehouse, NIGHT, risks)
    assert read_column(warehouse, "student_watchlist", "last_contact_date") == {"tried": None}


def test_a_day_holds_several_contacts_and_a_sheet_can_grow(warehouse, import_sheet):
    enrol(warehouse, {"007": "ann"})
    morning = (
        f"{HEADER}007,{NIGHT},tried,,\n007,{NIGHT},tried,Voicemail again,\n007,{NIGHT},met,Agreed a plan,\n"
    )
    evening = morning.replace("a plan,", f"a plan. Will resit,{on_day(7)}") + f"007,{NIGHT},met,Came back,\n"
    counts = [
        import_sheet(sheet).stdout.split()[1] for sheet in (morning, morning, evening, evening, morning)
    ]
    assert counts == ["3", "0", "2", "0", "0"]
    assert read_contacts(warehouse) == [
        ("007", "tried", "Voicemail again", None),
        ("007", "met", "Agreed a plan. Will resit", on_day(7)),
        ("007", "tried", None, None),
        ("007", "met", "Came back", None),
    ]


def test_a_sheet_of_the_first_release_is_not_recorded_twice(warehouse, import_sheet):
    enrol(warehouse, {"007": "ann"})
    # That release joined the notes of one day.
    query(warehouse, "INSERT INTO reporting.contacts VALUES ('007', %s, E'Phoned\\nMet')", NIGHT)
    result = import_sheet(
        f"student_id,contact_date,contact_note\n007,{NIGHT},Phoned\n007,{NIGHT},Met\n007,{NIGHT},\n"
    )
    assert result.stdout == "Recorded 0 new or changed contacts.\n"


def test_a_refused_sheet_names_its_rows_and_records_nothing(warehouse, import_sheet):
    enrol(warehouse, {"007": "ann"})
    rows = [f"007,{NIGHT},met,,", f"7,{NIGHT},,,", "007,2205-01-01,,,", "007,2015-02-10,,,", f"8,{NIGHT},,,"]
    rows.append(f"007,{NIGHT},,,{on_day(-1)}")
    error = import_sheet(HEADER + "\n".join(rows)).stderr
    for words in (
        "Rows 3, 6: No student",
        "Row 4: .* future",
        "Row 5: .* Check the year",
        "Row 7: The follow_up",
    ):
        assert re.search(words, error)
    error = import_sheet(f"student_id,contact_date,Kind\n007,{NIGHT},phoned\n007,,met\n,{NIGHT},\n").stderr
    for words in (
        "Row 2 has a contact_kind that",
        "Row 3 has a contact_kind but no",
        "Row 4 has no student_id",
    ):
        assert words in error
    assert not read_contacts(warehouse)
    with pytest.raises(psycopg2.errors.CheckViolation, match="Check the year"):
        query(warehouse, "INSERT INTO reporting.contacts VALUES ('007', '0025-02-10')")


def test_readers_import_with_their_own_login(published, connect_as, import_sheet):
    ann, registry = connect_as(published, "ann"), connect_as(published, "registry")
    sheet = f"{HEADER}007,{NIGHT},met,,{on_day(3)}\n"
    both = f"{sheet}{BOBS[0]},{NIGHT},tried,,\n"
    assert "Row 3: Your login looks after no" in import_sheet(both, STUDPRED_DATABASE_URL=ann.url).stderr
    assert "Recorded 1 " in import_sheet(sheet, STUDPRED_DATABASE_URL=ann.url).stdout
    assert "Recorded 1 " in import_sheet(both, STUDPRED_DATABASE_URL=registry.url).stdout
    recorders = read_column(published, "contacts", "recorded_by")
    assert [recorders["007"], recorders[BOBS[0]]] == [
        reader.connection.info.user for reader in (ann, registry)
    ]


def test_the_guides_statements_work_for_an_adviser(published, connect_as):
    guide = (Path(__file__).parents[2] / "docs" / "outreach.md").read_text()
    ann = connect_as(published, "ann")
    for statement in re.findall(r"```sql\n(.*?)```", guide, re.DOTALL):
        query(ann, statement)
    assert [contact.contact_kind for contact in read_contacts(published)] == ["reached", "tried"]


def test_a_follow_up_stays_open_until_real_contact_or_a_new_date(warehouse, import_sheet):
    enrol(warehouse, dict.fromkeys("abc", "ann"))
    rows = [f"{student},{NIGHT},met,,{on_day(7)}" for student in "abc"]
    rows += [f"a,{on_day(7)},tried,,", f"b,{on_day(7)},tried,,{on_day(9)}", f"c,{on_day(6)},reached,,"]
    import_sheet(HEADER + "\n".join(rows))
    assert read_column(warehouse, "follow_ups", "follow_up_date") == {"a": on_day(7), "b": on_day(9)}


def fill_in(path):
    """Writes a contact beside the first student, as an adviser would."""
    book = openpyxl.load_workbook(path)
    for cell, value in zip(
        book.active["D2:G2"][0], [NIGHT, "=Zoë's voicemail", "tried", on_day(2)], strict=True
    ):
        cell.value = value
    book.active["E2"].data_type = "s"
    book.save(path)


def test_an_export_keeps_a_filled_in_sheet_and_shows_its_notes_next_time(published, run_studpred, tmp_path):
    def run(*arguments):
        return run_studpred(*arguments, STUDPRED_DATABASE_URL=published.url)

    assert [run("export", "--output", "list.xlsx").returncode for _ in range(2)] == [0, 0]
    fill_in(tmp_path / "list.xlsx")
    (tmp_path / "list.csv").write_text(f"Student ID;Contact date\n007;{NIGHT}\n", encoding="utf-16")
    for name in ("list.xlsx", "list.csv"):
        written = (tmp_path / name).read_bytes()
        assert "has contacts written in it" in run("export", "course_risk", "--output", name).stderr
        assert run("report", "--output", name).returncode == 1
        assert (tmp_path / name).read_bytes() == written

    run("import", "contacts", "list.xlsx")
    run("export", "--output", "next.xlsx")
    first = read_excel(tmp_path / "next.xlsx")[0]
    assert (first["contact_date"], first["follow_up_due"]) == (None, datetime(2025, 2, 12))
    assert first["earlier_contacts"] == "2025-02-10 tried: =Zoë's voicemail"
    assert [run("export", "contacts", "--output", "all.csv").returncode for _ in range(2)] == [0, 0]


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("soffice"), reason="LibreOffice is not installed")
@pytest.mark.parametrize("suffix", ["xlsx", "ods", "csv"])
def test_a_sheet_comes_back_whole_from_libreoffice(published, run_studpred, tmp_path, suffix):
    login = {"STUDPRED_DATABASE_URL": published.url}
    run_studpred("export", "student_overview", "--adviser", "ann", "--output", "list.xlsx", **login)
    book = openpyxl.load_workbook(tmp_path / "list.xlsx")
    for day, note, kind, follow_up in book.active["D2:G7"]:
        day.value, note.value, kind.value, follow_up.value = (
            NIGHT,
            "Zoë's café\n1/2 done",
            "met",
            date(2025, 3, 1),
        )
    book.save(tmp_path / "list.xlsx")
    target = "csv:Text - txt - csv (StarCalc):44,34,76" if suffix == "csv" else suffix  # 76 is UTF-8
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    command = ["soffice", profile, "--headless", "--convert-to", target, "--outdir", "saved", "list.xlsx"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)

    result = run_studpred("import", "contacts", f"saved/list.{suffix}", **login)
    assert result.returncode == 0, result.stderr
    assert set(read_contacts(published)) == {
        (student, "met", "Zoë's café\n1/2 done", date(2025, 3, 1)) for student in ANNS
    }
