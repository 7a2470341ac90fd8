"""What one member of staff is given each week: their report, their sheet, and a mail about them."""

import hashlib
import re
from datetime import date, timedelta
from pathlib import Path
from typing import Any

from studpred.errors import StudpredError
from studpred.reporting.export import export_table
from studpred.reporting.pages import format_date, templates
from studpred.reporting.report import Background, read_students, write_report
from studpred.reporting.sheets import is_filled_in
from studpred.reporting.tables import Scope, select_rows
from studpred.settings import Settings
from studpred.warehouse.database import Database

REPORT_NAME = "report.html"
SHEET_PATTERN = "watchlist-????-??-??.xlsx"
STUDENTS_NAMED = 20


def name_folder(staff_id: str) -> str:
    """The id itself where that is safe in a path. Otherwise a digest keeps apart ids that would look alike."""
    if re.fullmatch(r"[A-Za-z0-9][\w.@-]{0,99}(?<!\.)", staff_id, re.ASCII):
        return staff_id
    plain = re.sub(r"[^A-Za-z0-9]+", "-", staff_id)[:50]
    return f"_{plain}-{hashlib.sha256(staff_id.encode()).hexdigest()[:10]}"


def write_lists(
    warehouse: Database, settings: Settings, background: Background, staff_id: str, folder: Path
) -> list[Path]:
    """A new folder is its owner's alone. Its files can be read by its group only once the folder can."""
    folder.mkdir(mode=0o700, exist_ok=True)
    # Where letter case is ignored, as on most shares, ann's folder would be Ann's too.
    if folder.name not in (entry.name for entry in folder.parent.iterdir()):
        raise StudpredError(f"{folder} exists in other letter case, and may be someone else's.")
    as_of = warehouse.fetch_value("reporting/publish:newest_list")
    report, sheet = folder / REPORT_NAME, folder / f"watchlist-{as_of}.xlsx"
    remove_lists(folder)
    write_report(warehouse, settings, report, Scope(staff_id), background=background)
    if not sheet.exists():
        export_table(warehouse, "student_watchlist", sheet, Scope(staff_id))
        sheet.chmod(folder.stat().st_mode & 0o660)
    report.chmod(folder.stat().st_mode & 0o640)
    return [report, sheet]


def remove_lists(folder: Path) -> None:
    """Old lists name students who may since have moved on or been erased. A sheet with contacts in it stays."""
    for path in (folder / REPORT_NAME, *folder.glob(SHEET_PATTERN)):
        # A link would send the new list wherever it points.
        if path.is_symlink() or path.name == REPORT_NAME or not is_filled_in(path):
            path.unlink(missing_ok=True)


def compose_mail(
    warehouse: Database,
    settings: Settings,
    background: Background,
    staff_id: str,
    due_date: date,
    scratch: Path,
) -> dict[str, Any]:
    """The subject, body and attachments, as Airflow's SMTP hook takes them."""
    delivery = settings.delivery
    with warehouse.transaction(is_snapshot=True):
        tables = select_rows(warehouse, Scope(staff_id))
        students = read_students(warehouse, tables)
        # Older than the list, on a night when the risks could not be updated.
        as_of = warehouse.fetch("reporting/report:totals", **tables)[0].as_of
    week_end = due_date + timedelta(days=6)
    groups = {
        "Newly at risk": [student for student in students if student.is_new],
        "Risk rising": [student for student in students if student.is_rising],
        "Follow-up due this week": [
            student for student in students if student.follow_up and student.follow_up <= week_end
        ],
    }
    body = templates.get_template("digest.html").render(
        as_of=as_of,
        campus=settings.campus.name,
        listed_count=sum(student.is_listed for student in students),
        groups=groups,
        named_count=STUDENTS_NAMED if delivery.mail_names_students else 0,
        is_provisional=any(student.is_provisional for student in students),
        link=delivery.link and delivery.link.replace("{staff_id}", name_folder(staff_id)),
        has_folder=bool(delivery.folder),
    )
    files = (
        write_lists(warehouse, settings, background, staff_id, scratch / "lists")
        if delivery.mail_names_students
        else []
    )
    return {
        "subject": f"Your students, week of {format_date(due_date)}",
        "html_content": body,
        "files": list(map(str, files)),
        "custom_headers": {"Auto-Submitted": "auto-generated"},
    }
