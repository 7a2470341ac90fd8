"""Commands for data-protection requests."""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from studpred.cli.common import console, open_session
from studpred.reporting.files import replace_file

app = typer.Typer()
requests = typer.Typer(no_args_is_help=True)
app.add_typer(
    requests, name="student", help="Data-protection requests: show, opt-out and erase. Changes of id: merge."
)
StudentId = Annotated[str, typer.Argument(help="As in the reporting tables.")]


@requests.command()
def show(
    student_id: StudentId,
    output: Annotated[Path | None, typer.Option(help="Write to this file, not the terminal.")] = None,
) -> None:
    """Export everything held on one person, as JSON."""
    from studpred.pipeline.privacy import collect_student

    with open_session() as (warehouse, _):
        text = json.dumps(collect_student(warehouse, student_id), indent=2, ensure_ascii=False)
    if not output:
        print(text)
        return
    with replace_file(output) as draft:
        draft.write_text(text, encoding="utf-8")
    console.print(f"Wrote {output}")


@requests.command()
def opt_out(
    student_id: StudentId,
    undo: Annotated[bool, typer.Option("--undo", help="Include them again.")] = False,
) -> None:
    """Stop scoring one person, and stop learning from them."""
    from studpred.pipeline import privacy

    with open_session() as (warehouse, _):
        console.print((privacy.opt_in if undo else privacy.opt_out)(warehouse, student_id))


@requests.command()
def erase(
    student_id: StudentId,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")] = False,
) -> None:
    """Remove one person everywhere, for good."""
    from studpred.pipeline import privacy

    if sys.stdin.isatty() and not yes:
        typer.confirm(f"Erase {student_id}? This cannot be undone.", abort=True)
    with open_session() as (warehouse, _):
        console.print(privacy.erase(warehouse, student_id))


@requests.command()
def merge(
    old: Annotated[str, typer.Argument(help="The id that is no longer used.")],
    new: Annotated[str, typer.Argument(help="Their id now. It need not have been loaded yet.")],
) -> None:
    """Move everything held on one id to another."""
    from studpred.pipeline.identity import merge_student
    from studpred.pipeline.staffing import follow_staffing

    with open_session() as (warehouse, settings):
        console.print(merge_student(warehouse, old, new))
        follow_staffing(warehouse, settings)
