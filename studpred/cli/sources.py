"""Commands that connect and load an institution's databases."""

import sys
from datetime import date, timedelta
from typing import Annotated, Any

import typer

from studpred.cli.common import AsOf, console, open_session, parse_date
from studpred.errors import StudpredError
from studpred.settings import find_settings_file, load_settings

app = typer.Typer()
courses, terms = typer.Typer(no_args_is_help=True), typer.Typer(no_args_is_help=True)
app.add_typer(courses, name="course", help="Keep the history of a course whose code has changed.")
app.add_typer(terms, name="term", help="Keep the history of a term whose code has changed.")
OnlySource = Annotated[str | None, typer.Option(metavar="NAME", help="Load only this source.")]
Accept = Annotated[
    bool, typer.Option("--accept", help="Load --source though it disagrees with what it gave before.")
]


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
def check(
    as_of: AsOf = None,
    full: Annotated[
        bool, typer.Option("--full", help="Read every row, not a sample of large datasets.")
    ] = False,
) -> None:
    """Test every setting, connection and query, by a load that is rolled back."""
    from studpred.pipeline.check import check_setup

    errors = samples = 0
    with open_session() as (warehouse, settings):
        for finding in check_setup(warehouse, settings, settings.resolve_as_of(as_of), is_full=full):
            errors += finding.level == "error"
            samples += finding.is_of_sample
            subject = finding.subject + " (sample)" * finding.is_of_sample
            console.print(f"{finding.level:8}{subject}: {finding.text}".replace("\n", "\n" + " " * 10))
    if samples:
        console.print(
            "Large datasets were sampled, so a rare bad row, lost rows or a gap in the events may have been missed. "
            "`studpred check --full` reads every row."
        )
    if errors:
        raise StudpredError(f"{errors} problem{'s' * (errors > 1)} would stop a load. Nothing was changed.")
    console.print("Ready for `studpred ingest`. Nothing was changed.")


@app.command()
def ingest(as_of: AsOf = None, source: OnlySource = None, accept: Accept = False) -> None:
    """Extract, validate and merge what is new in each source."""
    _load(as_of, source, accept)


@app.command()
def reconcile(as_of: AsOf = None) -> None:
    """Compare the warehouse with the whole of each source, and take in what is missing."""
    _load(as_of, None, False, is_thorough=True)


@app.command()
def repair(
    first_date: Annotated[
        date | None,
        typer.Option("--from", parser=parse_date, metavar="DATE", help="The first night that was wrong."),
    ] = None,
    source: OnlySource = None,
    from_scratch: Annotated[
        bool,
        typer.Option(
            "--from-scratch", help="Drop all that the source ever gave, even what it has since purged."
        ),
    ] = False,
    accept: Accept = False,
    as_of: AsOf = None,
) -> None:
    """Take back what the sources gave from a date on, and read them again.

    With no date, it only counts the events again after a change of time zone.
    """
    from studpred.ingest.load import Repair

    if from_scratch and (first_date or not source):
        raise StudpredError("--from-scratch needs --source, and takes no --from.")
    if first_date and first_date > load_settings().resolve_as_of(None) + timedelta(days=1):
        raise StudpredError(f"{first_date} is in the future. Give --from the first night that was wrong.")
    _load(as_of, source, accept, repair=Repair(first_date or date.max, from_scratch))


def _load(as_of: date | None, source: str | None, is_accepted: bool, **options: Any) -> None:
    from studpred.ingest.source import find_answer
    from studpred.pipeline import ingest as step

    if is_accepted and not source:
        raise StudpredError("Say which source to accept, with --source NAME.")
    with open_session() as (warehouse, settings):
        as_of = settings.resolve_as_of(as_of)
        try:
            if source:
                console.print(
                    step.ingest_source(warehouse, settings, source, as_of, is_accepted=is_accepted, **options)
                )
            else:
                step.ingest(warehouse, settings, as_of, **options)
        except StudpredError as error:
            # Anywhere else, this could end up in a log or a mail.
            if sys.stderr.isatty() and (answer := find_answer(error)):
                typer.echo(f"The source's own words: {answer}", err=True)
            raise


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


@courses.command("merge")
def merge_course(
    old: str,
    new: str,
    term: Annotated[str | None, typer.Option(metavar="CODE", help="In this term only.")] = None,
) -> None:
    """Move everything held on one course code to another."""
    from studpred.pipeline import identity

    with open_session() as (warehouse, _):
        console.print(identity.merge_course(warehouse, old, new, term))


@terms.command("merge")
def merge_term(old: str, new: str) -> None:
    """Move everything held on one term code to another."""
    from studpred.pipeline import identity

    with open_session() as (warehouse, _):
        console.print(identity.merge_term(warehouse, old, new))
