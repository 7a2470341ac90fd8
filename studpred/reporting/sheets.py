"""The columns in which staff write their contacts, and the guard that keeps what they wrote."""

from pathlib import Path

from studpred.errors import StudpredError

# Left empty in an exported list, and read back by `studpred import contacts`.
CONTACT_COLUMNS = ["contact_date", "contact_note", "contact_kind", "follow_up_date"]
HEADER_BYTES = 100_000
SMALLEST_WORKBOOK_BYTES = 1_000


def is_filled_in(path: Path) -> bool:
    """Whether someone has written contacts in this file. One that cannot be read, as with a password, may have some."""
    if not path.is_file() or not _may_be_sheet(path):
        return False
    from studpred.sources.files.grid import read_grid, simplify
    from studpred.sources.files.options import Options

    wanted = set(map(simplify, CONTACT_COLUMNS))
    try:
        grid = read_grid(path, {*wanted, simplify("student_id")}, Options())
    except StudpredError:
        return True
    headings = list(map(simplify, grid.headings))
    rows = grid.rows
    # An export of the contacts themselves has these columns too, but a row that came from there says who recorded it.
    if (recorder := simplify("recorded_by")) in headings:
        rows = rows[rows[headings.index(recorder)] == ""]
    # outreach_effect has a contact_kind, and no students.
    written = wanted if simplify("contact_date") in headings else set()
    return any(
        (rows[column].str.strip() != "").any() for column, name in enumerate(headings) if name in written
    )


def refuse_if_filled_in(path: Path) -> None:
    if is_filled_in(path):
        raise StudpredError(
            f"{path} has contacts written in it, or cannot be read to see, so it stays as it is. "
            "Choose another --output, or import it with `studpred import contacts` and then remove it."
        )


def _may_be_sheet(path: Path) -> bool:
    """Spares reading a large export of another table."""
    if path.suffix.lower() == ".xlsx":
        return path.stat().st_size >= SMALLEST_WORKBOOK_BYTES
    with path.open("rb") as file:
        return b"contact" in file.read(HEADER_BYTES).replace(b"\0", b"").lower()
