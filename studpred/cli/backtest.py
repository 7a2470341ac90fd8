"""The command that replays past terms."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from studpred.cli.common import console, open_session, print_table
from studpred.errors import StudpredError
from studpred.models import EARLY_WARNING

if TYPE_CHECKING:
    from studpred.evaluation.intervals import Interval
    from studpred.pipeline.backtest import Backtest

app = typer.Typer()
USUAL_DAYS = "34,64"
# The ends of weeks 2, 4 ... 12.
REPORT_DAYS = range(13, 84, 14)
# Their risks are of students who can be offered help.
REPORTED_FAMILIES = (EARLY_WARNING, "retention")


@app.command()
def backtest(
    term: Annotated[str, typer.Option(metavar="A,B,C", help="The terms to replay, with commas between.")],
    days: Annotated[
        str | None,
        typer.Option(
            help="Days from each offering's start, with commas between.",
            show_default=f"{USUAL_DAYS}; with --report, every second week",
        ),
    ] = None,
    family: Annotated[str, typer.Option(metavar="NAME", help="The model family to test.")] = EARLY_WARNING,
    output: Annotated[
        Path | None, typer.Option(dir_okay=False, help="Write every prediction to this CSV file.")
    ] = None,
    report: Annotated[
        Path | None, typer.Option(dir_okay=False, help="Write one page for a committee to this HTML file.")
    ] = None,
) -> None:
    """Train on what was known when each term began, and score that term. Publishes nothing."""
    from studpred.pipeline import backtest as replay
    from studpred.pipeline.examples import list_terms

    day_texts = (USUAL_DAYS if days is None else days).split(",")
    if not all(day.strip().isdecimal() and int(day) < 10_000 for day in day_texts):
        raise StudpredError(f"--days takes whole numbers with commas between, such as 34,64, not {days!r}.")
    for path in (output, report):
        if path and not path.parent.is_dir():
            raise StudpredError(f"The folder {path.parent} does not exist.")
    if report and family not in REPORTED_FAMILIES:
        raise StudpredError(f"--report is for the families {' and '.join(REPORTED_FAMILIES)}.")
    with open_session() as (warehouse, settings):
        # A term's own code may hold a comma.
        term_codes = [term] if term in list_terms(warehouse) else [code.strip() for code in term.split(",")]
        chosen_days = [*map(int, day_texts)]
        if report and days is None:
            last_day = warehouse.fetch_value("reporting/audit:last_common_day", term_codes=term_codes) or 0
            chosen_days = [day for day in REPORT_DAYS if day <= max(last_day, REPORT_DAYS[0])]
        result = replay.backtest(warehouse, settings, family, term_codes, chosen_days)
        _print_results(result)
        if output:
            _write_predictions(result, output)
            console.print(f"Wrote {output}")
        if report:
            from studpred.reporting.backtest_report import write_backtest_report

            write_backtest_report(warehouse, settings, result, report)
            console.print(f"Wrote {report}")


def _print_results(result: Backtest) -> None:
    print_table("What would have served", ("Term", "Method"), result.methods.items())
    _print_measures(result)
    if "risk" in result.predictions and "is_at_risk" in result.labels:
        _print_comparison(result)


def _print_measures(result: Backtest) -> None:
    lines = []
    for day, rows in result.rows.groupby("day"):
        for side, predictions in (("served", result.predictions), ("baseline", result.baseline)):
            scored = predictions[predictions.index.isin(rows.index)]
            known = scored.index.intersection(result.labels.index)
            if len(scored):
                measures = (
                    result.family.measure(scored.loc[known], result.labels.loc[known]) if len(known) else {}
                )
                lines.append({"day": day, "model": side, "scored": len(scored), **measures})
    headings = list(dict.fromkeys(name for line in lines for name in line))
    title = f"{result.family.name} on {', '.join(result.methods)}"
    print_table(title, headings, ([line.get(name) for name in headings] for line in lines))


def _print_comparison(result: Backtest) -> None:
    from studpred.evaluation.backtests import compare_risks

    rows = result.rows.assign(
        risk=result.predictions["risk"],
        baseline_risk=result.baseline.reindex(columns=["risk"])["risk"],
        is_at_risk=result.labels["is_at_risk"],
    ).dropna(subset=["risk", "is_at_risk"])
    title = "Mean over the days, with 95% intervals"
    if rows["baseline_risk"].isna().all():
        title += ". The baseline had no history to learn from"
    elif rows["baseline_risk"].isna().any():
        rows = rows.dropna(subset="baseline_risk")
        title += ", where the baseline had history to learn from"
    if rows.empty:
        console.print("No outcome is known yet, so there is nothing to measure.")
        return
    print_table(
        title,
        ("Measure", "Served", "Simple baseline", "Difference"),
        ([name, *map(_format_interval, sides.values())] for name, sides in compare_risks(rows).items()),
    )


def _format_interval(interval: Interval) -> str:
    estimate, low, high = interval
    return f"{estimate:.3f} ({low:.3f} to {high:.3f})" if low <= high else "too little data"


def _write_predictions(result: Backtest, path: Path) -> None:
    from studpred.reporting.export import write_table

    table = result.rows.drop(columns="as_of").join(result.predictions)
    if "is_at_risk" in result.labels:
        # Beside `risk`, and ahead of any other output.
        table.insert(
            table.columns.get_loc("risk") + 1, "is_at_risk", result.labels["is_at_risk"].astype("Int8")
        )
    if "risk" in result.baseline:
        table["baseline_risk"] = result.baseline["risk"]
    write_table(table, path)
