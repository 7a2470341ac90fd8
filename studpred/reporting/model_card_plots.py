"""The plots of a model card, as inline SVG."""

import io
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
MIN_POINT_SIZE = 20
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


def plot_calibration(sides: Mapping[str, pd.DataFrame]) -> str:
    curves = {}
    for side, scored in sides.items():
        students = sample_one_per_student(scored).sort_values("risk")
        bin_count = np.clip(len(students) // MIN_POINT_SIZE, 1, 10)
        bins = students.groupby(np.arange(len(students)) * bin_count // len(students))
        curves[side] = {rows["risk"].mean(): estimate_share(rows["is_at_risk"]) for _, rows in bins}
    return _draw(curves, "Predicted risk", "Failed or withdrew", diagonal="perfect")


def plot_reach(sides: Mapping[str, pd.DataFrame]) -> str:
    """If advisers can contact the top of each night's list, how many of those in trouble do they reach?"""
    curves = {}
    for side, scored in sides.items():
        places = scored.groupby("as_of")["risk"].rank(pct=True, ascending=False, method="first")
        in_trouble = sample_one_per_student(scored.assign(place=places)).query("is_at_risk == 1")["place"]
        capacities = (0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5) if len(in_trouble) else ()
        curves[side] = {capacity: estimate_share(in_trouble <= capacity) for capacity in capacities}
    return _draw(
        curves,
        "Share of students that advisers can contact",
        "At-risk students reached",
        diagonal="by chance",
    )


def _draw(curves: Curves, x_label: str, y_label: str, diagonal: str | None = None) -> str:
    figure = Figure(figsize=(4.8, 3.4))
    figure.subplots_adjust(left=0.15, right=0.97, bottom=0.15, top=0.96)
    axes = figure.subplots()
    for side, points in curves.items():
        estimates, lows, highs = np.reshape(list(points.values()), (-1, 3)).T
        axes.plot(list(points), estimates, marker="o", markersize=3, color=COLOURS[side], label=side)
        axes.fill_between(list(points), lows, highs, color=COLOURS[side], alpha=0.15, linewidth=0)
    if diagonal:
        axes.axline((0, 0), slope=1, color="#888888", linestyle=":", label=diagonal)
        axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.set(xlabel=x_label, ylabel=y_label)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    text = io.StringIO()
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": y_label}):
        figure.savefig(text, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    return "<svg" + text.getvalue().partition("<svg")[2]
