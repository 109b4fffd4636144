"""Plots recall above latency, with one column for each suite."""

from pathlib import Path
from statistics import mean, median

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from comparison.systems import ROWS
from comparison.tables import suites, values
from histories import Json
from report import p95

# The background is transparent, so each colour has a contrast of four with white and with
# GitHub's dark page.
_INK, _OURS = "#737b85", "#2f78e6"


def draw(figures: Json, path: Path) -> None:
    names, rows = list(figures["rows"]), list(figures["rows"].values())
    colours = [_INK if ROWS[name].peer else _OURS for name in names]
    longest = max(p95(values(row, "ms", suite=s)) for row in rows for s in suites(figures))
    # The salt and the missing date make the file the same for the same figures.
    with rc_context({"svg.hashsalt": "afterword", "font.size": 11, "text.color": _INK}):
        columns = len(suites(figures))
        size = (1.8 + 2.3 * columns, 1.6 + 0.56 * len(rows))
        figure = Figure(figsize=size, layout="constrained")
        above, below = figure.subfigures(2, 1, squeeze=False)[:, 0]
        above.suptitle("Evidence recall@10", weight="bold")
        below.suptitle("Median ms a query, with a line to the 95th percentile", weight="bold")
        quality, speed = (
            part.subplots(1, columns, sharey=True, squeeze=False)[0] for part in (above, below)
        )
        for suite, recall, latency in zip(suites(figures), quality, speed, strict=True):
            scores = [mean(values(row, "recall", suite=suite) or [0]) for row in rows]
            recall.bar_label(recall.barh(names, scores, 0.7, color=colours), fmt="%.2f", padding=3)
            _frame(recall, suite, 1.2, len(rows))
            times = [values(row, "ms", suite=suite) for row in rows]
            middles, ends = (
                [median(row_times) for row_times in times],
                [p95(row_times) for row_times in times],
            )
            latency.barh(names, middles, 0.7, color=colours)
            latency.hlines(range(len(rows)), middles, ends, colors=colours, linewidth=1)
            for place, (middle, end) in enumerate(zip(middles, ends, strict=True)):
                label = f"{middle:.{0 if middle >= 10 else 1}f}"
                latency.text(end + 0.02 * longest, place, label, va="center")
            _frame(latency, suite, 1.25 * longest, len(rows))
        for part in (above, below):
            part.set_facecolor("none")
        figure.savefig(path, transparent=True, metadata={"Date": None})


def _frame(axes: Axes, title: str, width: float, rows: int) -> None:
    axes.set_title(title, fontsize=11)
    axes.set(xlim=(0, width), ylim=(rows - 0.5, -0.5), xticks=[])
    axes.tick_params(length=0, labelcolor=_INK)
    axes.spines[["top", "right", "bottom"]].set_visible(False)
    axes.spines["left"].set_color(_INK)
