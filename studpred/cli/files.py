"""The command that imports files."""

import typer

app = typer.Typer()
