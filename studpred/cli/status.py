"""The command that shows the system's health."""

import typer

app = typer.Typer()
