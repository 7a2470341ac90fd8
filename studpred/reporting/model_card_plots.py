"""The plots of a model card, as inline SVG."""

import io
import textwrap
from collections.abc import Mapping

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from studpred.evaluation.intervals import (
    Interval,
    estimate_auc,
    estimate_mean,
    estimate_share,
    sample_one_per_student,
)

COLOURS = {"model": "#1f5fa8", "baseline": "#b3651b"}
# The page's own colours take the place of these, so that the plots follow its light or dark scheme.
PAGE_COLOURS = {
    COLOURS["model"]: "var(--link)",
    COLOURS["baseline"]: "var(--look)",
    "#000000": "currentColor",
}
MIN_POINT_SIZE = 20
LABEL_WIDTH = 36
Curves = Mapping[str, Mapping[float, Interval]]


def plot_by_week(sides: Mapping[str, pd.DataFrame], loss_name: str) -> str:
    """AUC where there is a risk to rank by, and otherwise the gate's loss."""
    has_risk = all("is_at_risk" in scored for scored in sides.values())
    curves: dict[str, dict[float, Interval]] = {side: {} for side in sides}
    for side, scored in sides.items():
        for week, rows in scored.groupby(scored["day"] // 7 + 1):
            rows = sample_one_per_student(rows)
            if len(rows) >= MIN_POINT_SIZE:
                point = (
                    estimate_auc(rows["risk"], rows["is_at_risk"])
                    if has_risk
                    else estimate_mean(rows["loss"])
                )
                curves[side][week] = point
    return _draw(
        curves, "Week of term", "AUC (higher is better)" if has_risk else f"{loss_name} (lower is better)"
    )


def plot_calibration(sides: Mapping[str, pd.DataFrame], event: str) -> str:
    """By bands of ten points. Bins of equal count would hide the few high risks, which matter most."""
    curves: dict[str, dict[float, Interval]] = {side: {} for side in sides}
    for side, scored in sides.items():
        bands = (scored["risk"] * 10).astype(int).clip(upper=9)
        highest = 9
        for lowest in reversed(range(10)):
            # A band with too few students joins the one below.
            students = sample_one_per_student(scored[bands.between(lowest, highest)])
            if len(students) >= MIN_POINT_SIZE:
                curves[side][students["risk"].mean()] = estimate_share(students["is_at_risk"])
                highest = lowest - 1
    return _draw(curves, "Predicted risk", f"Share who {event}", diagonal="perfect", x_limit=1)


def place_those_in_trouble(scored: pd.DataFrame) -> pd.Series:
    """How far down a night's list each such student stood, from 0 to 1."""
    places = scored.groupby("as_of")["risk"].rank(pct=True, ascending=False, method="first")
    return sample_one_per_student(scored.assign(place=places)).query("is_at_risk == 1")["place"]


def plot_reach(sides: Mapping[str, pd.DataFrame]) -> str:
    """If advisers can contact the top of each night's list, how many of those in trouble do they reach?"""
    curves = {}
    for side, scored in sides.items():
        in_trouble = place_those_in_trouble(scored)
        capacities = (0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5) if len(in_trouble) else ()
        curves[side] = {capacity: estimate_share(in_trouble <= capacity) for capacity in capacities}
    return _draw(
        curves,
        "Share of students that advisers can contact",
        "At-risk students reached",
        diagonal="by chance",
    )


def _draw(
    curves: Curves, x_label: str, y_label: str, diagonal: str | None = None, x_limit: float | None = None
) -> str:
    figure = Figure(figsize=(4.8, 3.4), layout="constrained")
    axes = figure.subplots()
    for side, points in curves.items():
        estimates, lows, highs = np.reshape(list(points.values()), (-1, 3)).T
        axes.plot(list(points), estimates, marker="o", markersize=3, color=COLOURS[side], label=side)
        axes.fill_between(list(points), lows, highs, color=COLOURS[side], alpha=0.15, linewidth=0)
    if diagonal:
        axes.axline((0, 0), slope=1, color="#888888", linestyle=":", label=diagonal)
        axes.set(xlim=(0, x_limit), ylim=(0, 1))
        axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.set(xlabel=x_label, ylabel=textwrap.fill(y_label, LABEL_WIDTH))
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    text = io.StringIO()
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": y_label}):
        figure.savefig(
            text,
            format="svg",
            transparent=True,
            metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")),
        )
    drawing = "<svg" + text.getvalue().partition("<svg")[2]
    for colour, page_colour in PAGE_COLOURS.items():
        drawing = drawing.replace(colour, page_colour)
    return drawing
