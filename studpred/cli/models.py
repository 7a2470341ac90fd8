"""Commands that train, score and manage models."""

import logging
from collections.abc import Callable, Iterable
from datetime import date
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Annotated

import typer

from studpred.cli import backtest
from studpred.cli.common import AsOf, console, open_session, print_table
from studpred.errors import StudpredError
from studpred.models import FAMILY_NAMES, MODEL_NAMES, require_name
from studpred.pipeline.side_by_side import run_side_by_side
from studpred.settings import Settings
from studpred.warehouse import store
from studpred.warehouse.database import Database

app = typer.Typer()
app.add_typer(backtest.app)
versions = typer.Typer(no_args_is_help=True)
app.add_typer(versions, name="models", help="List, promote and roll back stored models.")
logger = logging.getLogger(__name__)
VersionId = Annotated[int, typer.Argument(min=1, max=2**31 - 1, help="From `studpred models list`.")]


@app.command()
def train(
    as_of: AsOf = None,
    family: Annotated[list[str] | None, typer.Option(help="Only this family; may be repeated.")] = None,
) -> None:
    """Grade past predictions, retrain each family, and promote what passes."""
    from studpred.pipeline.performance import grade_published
    from studpred.pipeline.train import train_family

    chosen = [require_name(name, MODEL_NAMES) for name in dict.fromkeys(family or MODEL_NAMES)]
    with open_session() as (warehouse, settings):
        as_of = settings.resolve_as_of(as_of)
        console.print(grade_published(warehouse, settings, as_of))
        is_sound = _run_each(train_family, chosen, warehouse, settings, as_of)
    raise typer.Exit(0 if is_sound else 1)


@app.command()
def score(as_of: AsOf = None) -> None:
    """Score current students with the serving models, and publish."""
    from studpred.pipeline.publish import publish
    from studpred.pipeline.score import score_family

    with open_session() as (warehouse, settings):
        as_of = settings.resolve_as_of(as_of)
        is_sound = _run_each(score_family, MODEL_NAMES, warehouse, settings, as_of)
        if not any(store.find_serving(warehouse, name, as_of) for name in MODEL_NAMES):
            raise StudpredError(
                f"No model had been trained by {as_of}. Run `studpred train --as-of {as_of}` first."
            )
        console.print(publish(warehouse, settings, as_of))
    raise typer.Exit(0 if is_sound else 1)


def _run_each(
    step: Callable[[Database, Settings, str, date], str],
    names: Iterable[str],
    warehouse: Database,
    settings: Settings,
    as_of: date,
) -> bool:
    """One family's failure does not stop the others. Returns whether all succeeded."""

    def run(name: str) -> str | StudpredError:
        try:
            with warehouse.reconnect() as own:
                return step(own, settings, name, as_of)
        except StudpredError as error:
            return error

    # The longest go first, so that no core is left to finish alone.
    seconds = dict(warehouse.fetch("warehouse/journal:last_seconds"))
    is_sound = True
    for outcome in run_side_by_side(
        [partial(run, name) for name in sorted(names, key=lambda name: -seconds.get(name, 0))]
    ):
        if isinstance(outcome, StudpredError):
            logger.error("Error: %s", outcome)
            is_sound = False
        else:
            console.print(outcome)
    return is_sound


@app.command()
def experiment(
    family: Annotated[str, typer.Argument(help=f"One of {', '.join(FAMILY_NAMES)}.")],
    as_of: AsOf = None,
    output: Annotated[
        Path | None, typer.Option(file_okay=False, help="The folder for tables and plots.")
    ] = None,
) -> None:
    """Run a paper's protocol on the warehouse's data."""
    from studpred.reporting.export import write_table

    protocol = import_module(f"studpred.evaluation.experiments.{require_name(family, FAMILY_NAMES)}")
    folder = output or Path(f"studpred-experiment-{family}")
    with open_session() as (warehouse, settings):
        folder.mkdir(parents=True, exist_ok=True)
        tables = protocol.run(warehouse, settings, settings.resolve_as_of(as_of), folder)
    for number, (title, table) in enumerate(tables.items(), start=1):
        table = table.reset_index(drop=not any(table.index.names) and table.index.dtype.kind == "i")
        print_table(title, [str(column) for column in table.columns], table.head(40).itertuples(index=False))
        words = "".join(letter if letter.isalnum() else " " for letter in title.lower()).split()
        write_table(table, folder / f"{number}-{'-'.join(words[:6])}.csv")
    console.print(f"The whole tables and the plots are in {folder}")


@versions.command("list")
def list_versions() -> None:
    """Every stored version, and why it serves or does not."""
    with open_session() as (warehouse, _):
        listed = warehouse.fetch("models/store:list")
    print_table(
        "Model versions" if listed else "No models yet. Run `studpred train`.",
        ("Version", "Family", "Serving", "Data to", "Method", "Why"),
        (
            (row.version_id, row.family, "yes" * row.is_serving, row.as_of, row.method, row.reason)
            for row in listed
        ),
    )


@versions.command()
def promote(
    version: VersionId,
    reason: Annotated[str, typer.Option(help="Kept with the promotion.")] = "Promoted by hand.",
) -> None:
    """Make a version serve from the next scoring on."""
    with open_session() as (warehouse, _):
        family = store.read_version(warehouse, version).family
        store.promote(warehouse, version, reason)
    console.print(f"Version {version} now serves {family}. Run `studpred score` to publish its predictions.")


@versions.command()
def rollback(family: Annotated[str, typer.Argument(help=f"One of {', '.join(MODEL_NAMES)}.")]) -> None:
    """Go back to the version that served before."""
    with open_session() as (warehouse, _):
        version = store.roll_back(warehouse, require_name(family, MODEL_NAMES))
    console.print(
        f"Version {version} serves {family} again. Run `studpred score` to publish its predictions."
    )


@versions.command()
def card(
    version: VersionId,
    output: Annotated[Path | None, typer.Option(dir_okay=False, help="The HTML file to write.")] = None,
) -> None:
    """Write a version's model card."""
    from studpred.reporting.health_page import label_card

    with open_session() as (warehouse, _):
        html = warehouse.fetch_value("models/store:read_card", version_id=version)
    if html is None:
        raise StudpredError(f"There is no model version {version}. See `studpred models list`.")
    output = output or Path(f"studpred-model-{version}.html")
    output.write_text(label_card(html, version), encoding="utf-8")
    console.print(f"Wrote {output}")
