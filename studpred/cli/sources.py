"""Commands that connect and load an institution's databases."""

import typer

app = typer.Typer()
