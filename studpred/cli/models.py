"""Commands that train, score and manage models."""

import typer

app = typer.Typer()
