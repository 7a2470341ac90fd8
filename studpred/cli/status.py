"""The command that shows the system's health."""

from typing import Annotated

import typer

from studpred.cli.common import console, open_session, print_table
from studpred.reporting.health import Health, read_health
from studpred.reporting.health_nights import NIGHT_COUNT, RecentNights

app = typer.Typer()


@app.command()
def status(
    nights: Annotated[int, typer.Option(min=0, max=NIGHT_COUNT, help="How many nights to list.")] = 7,
) -> None:
    """Show the last run, sources, models and drift. Exits with 1 when something is stale or has failed."""
    with open_session() as (warehouse, settings):
        health = read_health(warehouse, settings)
    console.print(f"{health.last_run}\n{health.list_remark}")
    console.print("\n".join(f"Problem: {alarm}" for alarm in health.alarms) or "All is well.")
    if health.drift_remark:
        console.print(f"Worth a look: {health.drift_remark}")
    if health.sources:
        console.print()
        _print_sources(health)
        _print_models(health)
    if nights and health.history.results:
        _print_nights(health.history, nights)
    raise typer.Exit(1 if health.alarms else 0)


def _print_sources(health: Health) -> None:
    print_table(
        "Sources",
        ("Source", "State", "Good to", "Rows last read", "In quarantine", "Why"),
        (
            (
                source.name,
                source.state,
                source.last_good_date,
                f"{source.rows_read:,}",
                f"{source.rows_in_quarantine:,}",
                "\n".join(source.quarantine_reasons),
            )
            for source in health.sources
        ),
    )


def _print_models(health: Health) -> None:
    print_table(
        "Serving models",
        ("Family", "Version", "Data to", "Published", "Why"),
        (
            (
                f"{model.title} ({model.family})",
                model.version_id,
                model.as_of,
                model.published_date,
                model.reason or f"None: {model.attempt_reason or 'not trained yet.'}",
            )
            for model in health.models
        ),
    )


def _print_nights(history: RecentNights, count: int) -> None:
    rows = []
    for night, result in reversed(list(history.results.items())[-count:]):
        read, took = (
            ", ".join(f"{series.name} {text}" for series in group if (text := series.describe(night)))
            for group in (history.rows, history.times)
        )
        rows.append((night, result, read, took))
    print_table("Last nights", ("Night", "Result", "Read", "Time"), rows)
