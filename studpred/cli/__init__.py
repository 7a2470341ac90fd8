"""The `studpred` command. Its modules import heavy libraries inside each command, to start quickly."""

import atexit
import gc
import logging
import os
import signal
import sys
import warnings

import typer

from studpred.cli import (
    access,
    backup,
    files,
    local,
    models,
    outcomes,
    reporting,
    sources,
    status,
    students,
    warehouse,
)
from studpred.pipeline.failures import report_failure
from studpred.pipeline.side_by_side import allow_workers
from studpred.threads import use_one_thread

app = typer.Typer(
    help="Tells a university which students need help while there is still time.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for commands in (
    local,
    sources,
    files,
    models,
    outcomes,
    status,
    reporting,
    access,
    students,
    warehouse,
    backup,
):
    app.add_typer(commands.app)


def main() -> None:
    _show_progress_only()
    use_one_thread()
    # So that `kill` stops embedded servers just as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # The libraries make a million objects that live to the end. Collecting among them takes a third of start-up.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    try:
        allow_workers()
        app(prog_name="studpred")
    except Exception as error:
        if os.environ.get("STUDPRED_DEBUG"):
            raise
        sys.exit(f"Error: {report_failure(error)}")


def _show_progress_only() -> None:
    """Our own log is the progress display. Libraries' logs and warnings are for developers."""
    if not os.environ.get("STUDPRED_DEBUG"):
        warnings.simplefilter("ignore")
        logging.getLogger().addHandler(logging.NullHandler())
    progress = logging.getLogger("studpred")
    progress.setLevel(logging.INFO)
    progress.addHandler(logging.StreamHandler())
    progress.propagate = False
