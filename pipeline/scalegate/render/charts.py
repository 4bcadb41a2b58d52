"""Small SVG charts, drawn from summaries alone, so that their size never depends on the number of rows."""

import re
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from io import StringIO
from typing import Any

import numpy as np
from markupsafe import Markup

from scalegate.core.chunk import Floats
from scalegate.core.verdict import Figures
from scalegate.core.wording import number, percent, printable
from scalegate.errors import needs_extra

with needs_extra("html", "A page with charts"):
    from matplotlib import style
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from matplotlib.ticker import FuncFormatter, MaxNLocator

# The legends in page.css use the same colours.
TRAINING, BATCH, FENCE, BAND, ALARM, INK = "#c3cad6", "#1f63d6", "#b45309", "#dcefe2", "#d1242f", "#59636e"
STYLE: dict[str, Any] = {
    "svg.fonttype": "none",
    "text.parse_math": False,
    "font.size": 9,
    "text.color": INK,
    "axes.edgecolor": TRAINING,
    "axes.facecolor": "none",
    "figure.facecolor": "none",
    **{f"axes.spines.{side}": False for side in ("top", "right", "left")},
    **{f"{axis}tick.labelcolor": INK for axis in "xy"},
    "xtick.color": TRAINING,
    "ytick.left": False,
    "grid.color": "#e9ecf0",
    "axes.axisbelow": True,
}
WIDTH, NARROW, HEIGHT = 4.0, 3.1, 1.7
ROUND_STEPS = [1, 2, 2.5, 5, 10]
LABEL_LENGTH = 16
BINS = 30


@dataclass(frozen=True)
class Point:
    """One batch's value of a statistic, and the range that would not have warned."""

    value: float | None
    normal: tuple[float, float] | None
    warned: bool


def distribution(title: str, figures: Figures) -> Markup:
    """Training against the batch."""
    return _svg(title, partial(_labels if isinstance(figures.bins[0], str) else _histograms, figures))


def spread(title: str, values: Floats, fences: tuple[float, float] | None, scaled: bool) -> Markup:
    """A histogram of evenly spaced quantiles."""

    def draw(axes: Axes) -> None:
        low, high = values.min(), values.max()
        margin = (high - low) / 1000 or abs(low) / 10 or 1
        edges = np.linspace(low - margin, high + margin, BINS + 1)
        shares = np.diff(np.sort(values).searchsorted(edges)) / len(values)
        axes.stairs(shares, edges, fill=True, color=BATCH if scaled else TRAINING, alpha=0.7 if scaled else 1)
        _share_axes(axes, edges[0], edges[-1], fences)

    return _svg(title, draw, left=0.15, width=NARROW)


def over_time(title: str, points: Sequence[Point], ends: Sequence[str], shares: bool = False) -> Markup:
    """`ends` name the first and the last batch."""

    def draw(axes: Axes) -> None:
        values = np.array([point.value for point in points], float)
        low, high = np.array([point.normal or (None, None) for point in points], float).T
        x = np.arange(len(points))
        warned = np.array([point.warned for point in points])
        if not np.isnan(low).all():
            across = np.stack([x - 0.5, x + 0.5], axis=1).ravel()
            axes.fill_between(across, low.repeat(2), high.repeat(2), color=BAND, linewidth=0)
            reach = np.nanmax(np.abs([low, high]))
            if not shares and (np.abs(values) > 5 * reach).any():  # or one wild batch would flatten the band
                axes.set_yscale("symlog", linthresh=10 ** np.ceil(np.log10(max(reach, 1))), linscale=2)
                axes.minorticks_off()
        alone = np.isnan(np.pad(values, 1, constant_values=np.nan)[[x, x + 2]]).all(axis=0) | (len(points) < 40)
        axes.plot(x, values, color=BATCH, linewidth=1.2, marker="o", markersize=2.5, markevery=alone.tolist())
        axes.plot(x[warned], values[warned], "o", color=ALARM, markersize=3.5)
        axes.set_xlim(-0.5, len(points) - 0.5)
        axes.set_xticks([])
        if shares:
            axes.set_ylim(bottom=-axes.get_ylim()[1] / 20)
        for left, side, name in ((0, "left", ends[0]), (1, "right", ends[1]))[: len(points)]:
            axes.text(left, -0.05, _short(name, 20), ha=side, va="top", transform=axes.transAxes)
        if axes.get_yscale() == "linear":
            axes.yaxis.set_major_locator(MaxNLocator(4, steps=ROUND_STEPS))
        else:
            axes.locator_params("y", numticks=5)
        axes.yaxis.set_major_formatter(FuncFormatter(_share_tick if shares else _tick))
        axes.grid(axis="y")

    return _svg(title, draw, left=0.16)


def _histograms(figures: Figures, axes: Axes) -> None:
    edges = np.array(figures.bins, float)
    training, batch = figures.training_shares[1:-1], figures.batch_shares[1:-1]
    for end, side, note in ((0, "left", "\u2190 {} further"), (-1, "right", "{} further \u2192")):
        if (beyond := figures.batch_shares[end]) >= 0.01:
            axes.text(-end, 1, note.format(percent(beyond)), ha=side, color=BATCH, size=8, transform=axes.transAxes)
    axes.stairs(training, edges, fill=True, color=TRAINING)
    axes.stairs(batch, edges, fill=True, color=BATCH, alpha=0.12)
    axes.stairs(batch, edges, color=BATCH, linewidth=1.4)
    _share_axes(axes, edges[0], edges[-1], figures.fences)


def _labels(figures: Figures, axes: Axes) -> None:
    names = [_short(str(label), LABEL_LENGTH) for label in figures.bins]
    if figures.training_shares[-1] or figures.batch_shares[-1]:
        names.append("(other)")
    shown = len(names)
    rows = np.arange(shown)
    axes.barh(rows - 0.2, figures.training_shares[:shown], 0.4, color=TRAINING)
    axes.barh(rows + 0.2, figures.batch_shares[:shown], 0.4, color=(BATCH, 0.12), edgecolor=BATCH, linewidth=1.2)
    axes.set_yticks(rows, names)
    axes.set_ylim(shown - 0.4, -0.6)
    axes.xaxis.set_major_locator(MaxNLocator(4, steps=ROUND_STEPS))
    axes.xaxis.set_major_formatter(FuncFormatter(_share_tick))
    axes.grid(axis="x")
    left = 0.05 + 0.02 * max(map(len, names))
    axes.set_position((left, 0.14, 0.94 - left, 0.82))
    assert isinstance(axes.figure, Figure)
    axes.figure.set_figheight(max(HEIGHT, 0.2 * shown))


def _share_axes(axes: Axes, low: float, high: float, fences: tuple[float, float] | None) -> None:
    """The view widens to take in a fence, unless that would squeeze the data."""
    near = [fence for fence in fences or () if low - (high - low) / 2 <= fence <= high + (high - low) / 2]
    for fence in near:
        axes.axvline(fence, color=FENCE, linewidth=1, linestyle=(0, (3, 2)))
    low, high = min([low, *near]), max([high, *near])
    axes.set_xlim(low - (high - low) / 50, high + (high - low) / 50)
    axes.xaxis.set_major_locator(MaxNLocator(5 if 1e-3 < max(-low, high) < 1e5 else 3, steps=ROUND_STEPS))
    axes.xaxis.set_major_formatter(FuncFormatter(_tick))
    axes.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_formatter(FuncFormatter(_share_tick))
    axes.grid(axis="y")


def _svg(title: str, draw: Callable[[Axes], None], left: float = 0.12, width: float = WIDTH) -> Markup:
    # The salt keeps ids apart on one page, and the same from one run to the next.
    with style.context(["default", STYLE | {"svg.hashsalt": title}]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser supplies the fonts
        figure = Figure((width, HEIGHT))
        draw(figure.add_axes((left, 0.14, 0.95 - left, 0.78)))
        figure.savefig(text := StringIO(), format="svg", metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"]))
    box, body = re.findall(r'(viewBox="[^"]*").*?</defs>(.*)', text.getvalue(), re.DOTALL)[0]
    body = re.sub(r">\s+<", "><", re.sub(r"<[^>]*>", _compact, body))
    return Markup('<svg role="img" aria-label="{}" ').format(title) + Markup(f"{box}>{body}")


def _compact(tag: re.Match[str]) -> str:
    """Positions to a tenth of a point, and the page's own font: about half the bytes."""
    text = re.sub(r'(?<=<g) id="[^"]*"|font-family: [^;"]*;?| transform="rotate\(-0 [^"]*"', "", tag[0])
    return re.sub(r"\s+", " ", re.sub(r"(?<!opacity: )\b(\d+\.\d)\d+", r"\1", text))


def _tick(value: float, _: int | None = None) -> str:
    return number(value, 10)


def _share_tick(value: float, _: int | None = None) -> str:
    return percent(round(value, 9)) if 0 <= round(value, 9) <= 1 else ""


def _short(text: str, length: int) -> str:
    text = printable(text)
    return text if len(text) <= length else f"{text[: length // 2]}\u2026{text[-(length // 2 - 1) :]}"
