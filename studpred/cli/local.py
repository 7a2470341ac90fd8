"""Commands that run Airflow on this machine."""

from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated, Any

import typer

from studpred.cli.common import AsOf, console, open_session, print_table
from studpred.errors import StudpredError
from studpred.local.postgres import find_home
from studpred.settings import find_settings_file
from studpred.warehouse.database import Database

if TYPE_CHECKING:
    from studpred.local.airflow_client import Airflow

WATCHLIST_ROWS = 10
app = typer.Typer()


@app.command()
def demo(
    serve: Annotated[bool, typer.Option("--serve", help="Keep Airflow's UI up until Ctrl-C.")] = False,
) -> None:
    """Simulate a campus, run the DAGs on a real Airflow, and show the results."""
    from studpred.local.demo import run_demo

    with run_demo(find_home() / "demo", is_scheduled=serve) as shown:
        console.print()
        _print_watchlist(shown.warehouse)
        _print_backtests(shown.warehouse)
        console.print("Every student and figure above is simulated. Your own warehouse was not touched.")
        console.print(f"Report: {shown.report}")
        if serve:
            _serve(shown.airflow, f"Warehouse: psql {shown.warehouse.url}", shown.keep_up)


@app.command()
def airflow(
    once: Annotated[
        bool, typer.Option("--once", help="Run one night, and any retraining that it sets off, then exit.")
    ] = False,
    as_of: AsOf = None,
) -> None:
    """Run a local Airflow with studpred's DAGs, on your own settings and warehouse."""
    from studpred.local.airflow import start_airflow

    if as_of and not once:
        raise StudpredError("--as-of goes with --once. Without it, each night runs for its own yesterday.")
    with open_session() as (warehouse, settings):
        as_of = settings.resolve_as_of(as_of)
        environment = {"STUDPRED_DATABASE_URL": warehouse.url}
        if find_settings_file().exists():
            environment["STUDPRED_CONFIG"] = str(find_settings_file())
        folder = find_home() / ("airflow-once" if once else "airflow")
        with start_airflow(folder, environment, is_scheduled=not once) as running:
            if once:
                running.run_night(as_of)
            else:
                at = f"{settings.operations.nightly_time:%H:%M} {settings.campus.time_zone}"
                _serve(running, f"Schedule:  each night at {at}")


def _serve(running: Airflow, remark: str, tend: Callable[[], None] = lambda: None) -> None:
    with suppress(KeyboardInterrupt):
        console.print(f"\nAirflow:   {running.url}\nLogin:     {running.user} / {running.password}")
        console.print(f"{remark}\nPress Ctrl-C to stop.")
        while True:
            running.pause()
            tend()


def _print_watchlist(warehouse: Database) -> None:
    from studpred.reporting.tables import read_watchlist

    top = read_watchlist(warehouse, WATCHLIST_ROWS)
    print_table(
        f"Top of the watchlist on {top[0].as_of} (simulated)"
        if top
        else "The watchlist is empty (simulated)",
        ("Rank", "Id", "Student", "Course", "Risk", "Why"),
        (
            (
                row.rank,
                row.student_id,
                row.full_name,
                row.course_code,
                row.risk and f"{row.risk:.0%}",
                row.reasons,
            )
            for row in top
        ),
    )


def _print_backtests(warehouse: Database) -> None:
    rows: list[tuple[Any, ...]] = []
    for version in warehouse.fetch("demo/backtests"):
        model, baseline = version.backtest["model"], version.backtest["baseline"]
        about = (version.family, version.backtest["held_out"], "baseline" if version.is_baseline else "model")
        for measure in model or baseline:
            rows.append((*about, measure, model.get(measure), baseline.get(measure)))
            about = ("", "", "")
    print_table(
        "Each family beside its baseline, on data that neither trained on (simulated)",
        ("Family", "Held out", "Serving", "Measure", "Model", "Baseline"),
        rows,
    )
