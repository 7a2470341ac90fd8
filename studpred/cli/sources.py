"""Commands that connect and load an institution's databases."""

from datetime import date
from typing import Annotated

import typer

from studpred.cli.common import AsOf, console, open_session, parse_date
from studpred.errors import StudpredError
from studpred.settings import find_settings_file

app = typer.Typer()


@app.command()
def init() -> None:
    """Write a commented settings file, and a starter query for each dataset."""
    from studpred.sources.starters import write_starters

    settings_file, *queries = write_starters(find_settings_file())
    console.print(
        f"Wrote {settings_file}, and {len(queries)} starter queries in {settings_file.parent / 'queries'}.\n"
        "Set the time zone and grades, and adapt terms, offerings, students, enrolments and results.\n"
        "Then set STUDPRED_RECORDS_URL, and STUDPRED_MOODLE_URL if you have a Moodle, and run `studpred check`."
    )


@app.command()
def check(as_of: AsOf = None) -> None:
    """Test every setting, connection and query, by a load that is rolled back."""
    from studpred.pipeline.check import check_setup

    errors = 0
    with open_session() as (warehouse, settings):
        for finding in check_setup(warehouse, settings, settings.resolve_as_of(as_of)):
            errors += finding.level == "error"
            console.print(
                f"{finding.level:8}{finding.subject}: {finding.text}".replace("\n", "\n" + " " * 10)
            )
    if errors:
        raise StudpredError(f"{errors} problem{'s' * (errors > 1)} would stop a load. Nothing was changed.")
    console.print("Ready for `studpred ingest`. Nothing was changed.")


@app.command()
def ingest(
    as_of: AsOf = None,
    source: Annotated[str | None, typer.Option(metavar="NAME", help="Load only this source.")] = None,
) -> None:
    """Extract, validate and merge what is new in each source."""
    from studpred.pipeline import ingest as step

    with open_session() as (warehouse, settings):
        as_of = settings.resolve_as_of(as_of)
        if source:
            console.print(step.ingest_source(warehouse, settings, source, as_of))
        else:
            step.ingest(warehouse, settings, as_of)


@app.command()
def reconcile(as_of: AsOf = None) -> None:
    """Compare the warehouse with the whole of each source, and take in what is missing."""
    from studpred.pipeline.ingest import ingest

    with open_session() as (warehouse, settings):
        ingest(warehouse, settings, settings.resolve_as_of(as_of), is_thorough=True)


@app.command()
def accept_quiet(
    day: Annotated[date, typer.Argument(parser=parse_date, metavar="DATE")],
    reason: Annotated[str, typer.Option(help="Kept on record, such as 'strike'.")],
    until: Annotated[
        date | None, typer.Option(parser=parse_date, metavar="DATE", help="The last of several days.")
    ] = None,
) -> None:
    """Accept that a teaching day really had few or no events."""
    if until and not 0 <= (until - day).days <= 366:
        raise StudpredError(f"--until must be within the year that follows {day}.")
    with open_session() as (warehouse, _):
        count = warehouse.execute(
            "ingest/volume:accept", first_date=day, last_date=until or day, reason=reason
        )
    console.print(f"Accepted {count} quiet day{'s' * (count > 1)}. The next load takes them as they are.")
