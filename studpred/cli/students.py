"""Commands for data-protection requests."""

import typer

app = typer.Typer()
