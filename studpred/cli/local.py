"""Commands that run Airflow on this machine."""

import typer

app = typer.Typer()
