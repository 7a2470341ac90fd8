"""Commands that write reports and exports."""

import typer

app = typer.Typer()
