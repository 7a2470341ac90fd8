"""The command that gives the registry earlier years to compare with."""

from typing import Annotated

import typer

from studpred.cli.common import AsOf, console, open_session

app = typer.Typer()


@app.command()
def replay(
    term: Annotated[
        str, typer.Option(help="Term codes, with commas between.", show_default="every recent finished term")
    ] = "",
    as_of: AsOf = None,
) -> None:
    """Fill reporting.past_outcomes for the terms before go-live, from backtests."""
    from studpred.pipeline.past_outcomes import replay_terms

    term_codes = [code.strip() for code in term.split(",") if code.strip()]
    with open_session() as (warehouse, settings):
        for line in replay_terms(warehouse, settings, settings.resolve_as_of(as_of), term_codes):
            console.print(line)
