"""What every experiment shows: its progress, and plots that look alike."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from operator import length_hint
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from rich import progress
from rich.console import Console
from rich.markup import escape

# Course codes and survey items are text, even with a dollar sign in them.
STYLE = {"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False}
MAX_LABELLED_CELLS = 150


def track[Step](steps: Iterable[Step], description: str, total: int | None = None) -> Iterator[Step]:
    """A progress bar on standard error, or, in a log, a line at each tenth of the way."""
    console, total = Console(stderr=True), total or length_hint(steps)
    if console.is_terminal:
        yield from progress.track(steps, escape(description), total or None, console=console)
        return
    console.print(description, markup=False)
    for done, step in enumerate(steps, start=1):
        yield step
        if total and 10 * done // total > 10 * (done - 1) // total:
            console.print(f"  {done} of {total}")


@contextmanager
def open_plot(
    path: Path, title: str, x_label: str, y_label: str, size: tuple[float, float] = (7.5, 4.5)
) -> Iterator[Axes]:
    """Saves what the block draws, with a legend if anything has a label."""
    with matplotlib.rc_context(STYLE):  # type: ignore[arg-type]
        figure = Figure(size, dpi=130, layout="constrained")
        axes = figure.add_subplot(title=title, xlabel=x_label, ylabel=y_label)
        yield axes
        if axes.get_legend_handles_labels()[0]:
            axes.legend(frameon=False)
        figure.savefig(path)


def plot_lines(table: pd.DataFrame, path: Path, title: str, y_label: str) -> None:
    """A line for each column, against the index, whose name labels the axis."""
    with open_plot(path, title, str(table.index.name), y_label) as axes:
        for name, values in table.items():
            axes.plot(values.dropna(), marker="o" if len(table) <= 20 else "", label=str(name))
        axes.grid(alpha=0.3)


def plot_matrix(
    table: pd.DataFrame, path: Path, title: str, value_label: str, *, is_signed: bool = False
) -> None:
    """A heat map, whose axes take the names of the index and columns. A signed one is white at zero."""
    values = table.to_numpy(float)
    limit = np.nanmax(np.abs(values), initial=1e-9)
    size = (max(7.5, 3 + 0.3 * table.shape[1]), max(5, 2 + 0.25 * len(table)))
    with open_plot(path, title, str(table.columns.name or ""), str(table.index.name or ""), size) as axes:
        colours = matplotlib.colormaps["RdBu" if is_signed else "Blues"].with_extremes(bad="0.85")
        image = axes.imshow(values, colours, aspect="auto")
        if is_signed:
            image.set_clim(-limit, limit)
        axes.figure.colorbar(image, label=value_label)
        is_wordy = max(len(str(name)) for name in table.columns) * table.shape[1] > 50
        axes.set_xticks(range(table.shape[1]), list(map(str, table.columns)), rotation=90 * is_wordy)
        axes.set_yticks(range(len(table)), list(map(str, table.index)))
        if values.size <= MAX_LABELLED_CELLS:
            for row, column in np.argwhere(~np.isnan(values)).tolist():
                is_dark = np.mean(colours(image.norm(values[row, column]))[:3]) < 0.5
                text = f"{values[row, column]:.2f}"
                axes.text(column, row, text, ha="center", va="center", size=8, color="w" if is_dark else "k")
