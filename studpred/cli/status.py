"""The command that shows the system's health."""

import typer

from studpred.cli.common import console, open_session, print_table
from studpred.reporting.health import read_health

app = typer.Typer()


@app.command()
def status() -> None:
    """Show sources, models and drift. Exits with 1 when something is stale or has failed."""
    with open_session() as (warehouse, settings):
        health = read_health(warehouse, settings)
    if health.sources:
        print_table(
            "Sources",
            ("Source", "State", "Good to", "Rows last read", "In quarantine", "Failed checks"),
            (
                (
                    source.name,
                    source.state,
                    source.last_good_date,
                    f"{source.rows_read:,}",
                    f"{source.rows_in_quarantine:,}",
                    "\n".join(source.failed_checks),
                )
                for source in health.sources
            ),
        )
        print_table(
            "Serving models",
            ("Family", "Version", "Data to", "Published", "Why"),
            (
                (
                    model.family,
                    model.version_id,
                    model.as_of,
                    model.published_date,
                    model.reason or f"None: {model.attempt_reason or 'not trained yet.'}",
                )
                for model in health.models
            ),
        )
    if health.drift:
        drifting = ", ".join(row.quantity for row in health.drift if row.is_drifting)
        console.print(f"Drift on {health.drift[0].as_of}: {drifting or 'none'}.")
    console.print(
        f"The published list is for {health.list_date}." if health.list_date else "No list is published."
    )
    console.print("\n".join(f"Problem: {problem}" for problem in health.problems) or "All is well.")
    raise typer.Exit(1 if health.problems else 0)
