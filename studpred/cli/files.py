"""The command that imports files."""

import codecs
import math
from datetime import date
from pathlib import Path
from typing import Annotated, Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import typer

from studpred.cli.common import console, open_session, parse_date, print_table
from studpred.cli.reporting import open_for_reading
from studpred.ingest.datasets import DATASETS
from studpred.settings import load_settings
from studpred.sources.files.options import DateOrder, DecimalMark, Options

app = typer.Typer()
CODE_MEANINGS = ("present", "late", "absent", "excused", "none")


def parse_zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except ZoneInfoNotFoundError, ValueError, OSError:
        raise typer.BadParameter(f"{name!r} is not a time zone. Write it like Europe/London.") from None


def parse_encoding(name: str) -> str:
    try:
        "".encode(name)  # refuses codecs that are not for text
        return codecs.lookup(name).name
    except LookupError:
        raise typer.BadParameter(f"{name!r} is not an encoding. Write it like cp1251 or gb18030.") from None


def parse_columns(pairs: list[str]) -> dict[str, str]:
    if not all("=" in pair for pair in pairs):
        raise typer.BadParameter('Write it like "student_id=Matric no".', param_hint="--column")
    return dict(pair.split("=", 1) for pair in pairs)


def parse_assessments(pairs: list[str]) -> dict[str, str]:
    return {heading: title for title, _, heading in (pair.rpartition("=") for pair in pairs)}


def parse_codes(pairs: list[str]) -> dict[str, str]:
    codes = {
        code.strip(): status.strip().lower() for code, _, status in (pair.rpartition("=") for pair in pairs)
    }
    if not all("=" in pair for pair in pairs) or not set(codes.values()) <= set(CODE_MEANINGS):
        raise typer.BadParameter(
            f'Write it like "X=present", with one of {", ".join(CODE_MEANINGS)}.', param_hint="--code"
        )
    return codes


def parse_maximums(pairs: list[str]) -> dict[str, float]:
    try:
        maximums = {title: float(points) for title, _, points in (pair.rpartition("=") for pair in pairs)}
        if all(0 < points < math.inf for points in maximums.values()):
            return maximums
    except ValueError:
        pass
    raise typer.BadParameter('Write a number above 0, like 100 or "Quiz 1=20".', param_hint="--out-of")


def _describe(metavar: str, help: str, **more: Any) -> Any:
    return typer.Option(metavar=metavar, help=help, show_default=False, **more)


def _manage_imports(*, is_undo: bool, source: str | None) -> None:
    from studpred.pipeline.staffing import follow_staffing
    from studpred.pipeline.undo import list_imports, undo_import

    with open_session() as (warehouse, settings):
        if is_undo:
            with warehouse.lock("import"):
                console.print(undo_import(warehouse, source))
            follow_staffing(warehouse, settings)
        else:
            rows = [(row.source, row.as_of, ", ".join(row.datasets)) for row in list_imports(warehouse)]
            print_table("Imports, newest first", ["Source", "As of", "Datasets"], rows)


@app.command("import")
def import_(
    kind: Annotated[
        str,
        typer.Argument(
            help=f"folder, gradebook, survey, contacts, oulad, undo, list, or a dataset: {', '.join(DATASETS)}."
        ),
    ],
    path: Annotated[
        Path | None,
        typer.Argument(help="A CSV, TSV or Excel file, or a folder. For undo, a source, if not the newest."),
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only print what was recognised.")] = False,
    term: Annotated[str | None, _describe("CODE", "The term, where the file has no column for it.")] = None,
    course: Annotated[
        str | None, _describe("CODE", "The course, where the file has no column for it.")
    ] = None,
    as_of: Annotated[
        date | None, _describe("DATE", "The day on which the file stood like this.", parser=parse_date)
    ] = None,
    start: Annotated[
        date | None, _describe("DATE", "The first day of a gradebook's new offering.", parser=parse_date)
    ] = None,
    end: Annotated[
        date | None, _describe("DATE", "The last day of a gradebook's new offering.", parser=parse_date)
    ] = None,
    out_of: Annotated[
        list[str] | None,
        _describe("[TITLE=]POINTS", "An assessment's maximum. Without a title, that of the rest."),
    ] = None,
    column: Annotated[
        list[str] | None,
        _describe("NAME=HEADING", "Which column holds student_id, a gradebook's result, and so on."),
    ] = None,
    ignore: Annotated[list[str] | None, _describe("HEADING", "Leave this column out.")] = None,
    assessment: Annotated[
        list[str] | None, _describe("[TITLE=]HEADING", "This column of a gradebook is an assessment.")
    ] = None,
    attempt: Annotated[
        int | None, _describe("NUMBER", "Which attempt the results are of. A resit is 2.", min=1, max=100)
    ] = None,
    code: Annotated[
        list[str] | None,
        _describe("CODE=STATUS", f"What a register's code means: {', '.join(CODE_MEANINGS)}."),
    ] = None,
    date_order: Annotated[DateOrder | None, typer.Option(help="How to read 01/02/2026.")] = None,
    decimal: Annotated[
        DecimalMark | None, typer.Option(help="The decimal mark, for numbers like 1.234.")
    ] = None,
    time_zone: Annotated[
        ZoneInfo | None,
        _describe("ZONE", "The zone of the file's times, if not the campus's.", parser=parse_zone),
    ] = None,
    encoding: Annotated[
        str | None, _describe("NAME", "The text's encoding, if it is not recognised.", parser=parse_encoding)
    ] = None,
    sheet: Annotated[str | None, _describe("NAME", "The sheet of a workbook.")] = None,
    id_system: Annotated[
        str | None, _describe("NAME", "The system in identities whose ids the file has, such as cards.")
    ] = None,
    source: Annotated[str | None, _describe("NAME", "Replace what was imported under this name.")] = None,
) -> None:
    """Import a folder of datasets, a gradebook, a survey or any one dataset.

    A refused file changes nothing, and neither does importing a file again.
    `import list` shows what was imported, and `import undo` takes an import back.
    """
    if kind in ("undo", "list"):
        _manage_imports(is_undo=kind == "undo" and not dry_run, source=str(path) if path else source)
        return
    if path is None:
        raise typer.BadParameter("Give the file to import.", param_hint="PATH")

    from studpred.pipeline.import_files import import_file, read_file

    options = Options(
        term=term,
        course=course,
        as_of=as_of,
        start=start,
        end=end,
        column=parse_columns(column or []),
        ignore=tuple(ignore or ()),
        out_of=parse_maximums(out_of or []),
        assessment=parse_assessments(assessment or []),
        attempt=attempt,
        code=parse_codes(code or []),
        date_order=date_order,
        decimal=decimal,
        time_zone=time_zone,
        encoding=encoding,
        sheet=sheet,
        id_system=id_system,
        source=source,
    )
    if dry_run:
        reading = read_file(kind, path, options, load_settings())
        needs = [f"To import it: {need}" for need in reading.needs]
        console.print("\n".join([*reading.notes, *needs, "This was a dry run, so nothing was imported."]))
    elif kind == "contacts":
        with open_for_reading() as warehouse:
            console.print(import_file(warehouse, load_settings(), kind, path, options))
    else:
        with open_session() as (warehouse, settings):
            console.print(import_file(warehouse, settings, kind, path, options))
