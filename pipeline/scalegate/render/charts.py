"""Small SVG charts, drawn from summaries alone, so that their size never depends on the number of rows."""

import re
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from io import StringIO
from typing import Any

import numpy as np
from markupsafe import Markup

from scalegate.core.chunk import Floats, Mask
from scalegate.core.verdict import Figures
from scalegate.core.wording import number, percent, printable
from scalegate.errors import needs_extra
from scalegate.render.series import Point
from scalegate.render.sketches import REACH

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
MARKS = {"warn": ALARM, "fail": ALARM, "info": INK}
WIDTH, NARROW, HEIGHT, BELOW, ABOVE = 4.0, 3.2, 1.85, 0.42, 0.15  # in inches
TIME_LEFT, RIGHT = 0.19, 0.95  # of the width. The areas to tap in page.css lie between these
AXIS_CHARACTERS = 46
ROUND_STEPS = [1, 2, 2.5, 5, 10]
LABEL_LENGTH = 16
BINS = 30


@dataclass(frozen=True)
class Dot:
    """A value beside the usual one, with the severity of any finding on it and the range that would have passed."""

    name: str
    value: float
    usual: float | None
    severity: str | None
    normal: tuple[float, float] | None = None


def distribution(title: str, column: str, figures: Figures) -> Markup:
    """Training against the batch."""
    if not isinstance(figures.bins[0], str):
        return _svg(title, partial(_histograms, figures), column, "share of values")
    names = list(map(str, figures.bins))
    if figures.training_shares[-1] or figures.batch_shares[-1]:
        names.append("(other)")

    def draw(axes: Axes) -> None:
        rows = np.arange(len(names))
        training, batch = figures.training_shares[: len(names)], figures.batch_shares[: len(names)]
        axes.barh(rows - 0.2, training, 0.4, color=TRAINING)
        axes.barh(rows + 0.2, batch, 0.4, color=(BATCH, 0.12), edgecolor=BATCH, linewidth=1.2)

    return _rows(title, draw, "share of values", names, is_share=True)


def bars(title: str, axis: str, values: Mapping[str, float], is_share: bool) -> Markup:
    def draw(axes: Axes) -> None:
        axes.barh(range(len(values)), list(values.values()), 0.6, color=BATCH, alpha=0.7)

    return _rows(title, draw, axis, list(values), is_share)


def dots(title: str, axis: str, rows: Sequence[Dot], is_share: bool = False) -> Markup:
    def draw(axes: Axes) -> None:
        axes.use_sticky_edges = False
        for row, dot in enumerate(rows):
            if dot.normal:
                axes.fill_betweenx([row - 0.45, row + 0.45], *dot.normal, color=BAND)
            if dot.usual is not None:
                axes.plot([dot.usual, dot.value], [row, row], color=TRAINING, marker="o", markersize=8, markevery=[0])
            axes.plot(dot.value, row, "o", color=MARKS.get(dot.severity or "", BATCH), markersize=5)

    return _rows(title, draw, axis, [dot.name for dot in rows], is_share)


def spread(column: str, values: Floats, fences: tuple[float, float] | None, scaled: bool) -> Markup:
    """A histogram of evenly spaced quantiles."""

    def draw(axes: Axes) -> None:
        low, high = values.min(), values.max()
        margin = (high - low) / 1000 or abs(low) / 10 or 1
        edges = np.linspace(low - margin, high + margin, BINS + 1)
        shares = np.diff(np.sort(values).searchsorted(edges)) / len(values)
        axes.stairs(shares, edges, fill=True, color=BATCH if scaled else TRAINING, alpha=0.7 if scaled else 1)
        _share_axes(axes, edges[0], edges[-1], fences)

    title = f"{column} {'after' if scaled else 'before'} scaling"
    return _svg(title, draw, f"{column}, scaled" if scaled else column, "share of values", left=0.21, width=NARROW)


def over_time(title: str, axis: str, points: Sequence[Point], names: Sequence[str], is_share: bool) -> Markup:
    """A few of the points' `names` label the axis."""

    def draw(axes: Axes) -> None:
        values = np.array([point.value for point in points], float)
        low, high = np.array([point.normal or (None, None) for point in points], float).T
        x, known = np.arange(len(points)), ~np.isnan(values)
        across = np.stack([x - 0.5, x + 0.5], axis=1).ravel()
        if not np.isnan(low).all():
            axes.fill_between(across, low.repeat(2), high.repeat(2), color=BAND, linewidth=0)
            reach = np.nanmax(np.abs([low, high]))
            if np.nanmin(low) < 0 and (np.abs(values) > 5 * reach).any():  # or one wild batch would flatten the band
                axes.set_yscale("symlog", linthresh=10 ** np.ceil(np.log10(max(reach, 1))), linscale=2)
                axes.minorticks_off()
        least, greatest = np.array([point.reach or (None, None) for point in points], float).T
        if not np.isnan(least).all():
            axes.fill_between(across, least.repeat(2), greatest.repeat(2), color=(BATCH, 0.18), linewidth=0)
        if axes.get_yscale() == "linear":
            values = _within_reach(axes, values, np.array([point.is_rejected for point in points]))
        axes.plot(
            x[known], values[known], color=BATCH, linewidth=1.2, marker="o" if len(x) < 40 else "", markersize=2.5
        )
        for severity, colour in MARKS.items():
            if marked := [at for at, point in enumerate(points) if point.severity == severity]:
                axes.plot(marked, values[marked], "o", color=colour, markersize=4)
        axes.set_xlim(-0.5, len(points) - 0.5)
        _name_batches(axes, names)
        if is_share:
            axes.set_ylim(bottom=-axes.get_ylim()[1] / 20)
        if axes.get_yscale() == "linear":
            axes.yaxis.set_major_locator(MaxNLocator(4, steps=ROUND_STEPS, integer=axis == "rows"))
        else:
            axes.locator_params("y", numticks=5)
        axes.yaxis.set_major_formatter(FuncFormatter(_share_tick if is_share else _brief_tick))
        axes.grid(axis="y")

    return _svg(title, draw, "batch", axis, left=TIME_LEFT)


def _within_reach(axes: Axes, values: Floats, is_rejected: Mask) -> Floats:
    """A rejected batch far from the others would flatten them. It is drawn just past them, and says so."""
    others = values[~is_rejected & ~np.isnan(values)]
    if len(others) < 2 or not (span := np.ptp(others)):
        return values
    drawn = values.clip(others.min() - span / 2, others.max() + span / 2)
    is_wild = np.abs(values - drawn) > REACH * span
    for at in np.flatnonzero(is_wild)[-1:].tolist():
        side, gap = ("right", -5) if at > len(values) / 2 else ("left", 5)
        note = f"{number(values[at], 4)}, off the scale"
        axes.annotate(
            note, (at, drawn[at]), (gap, -2), textcoords="offset points", ha=side, size=7, color=MARKS["fail"]
        )
    return np.where(is_wild, drawn, values)


def _name_batches(axes: Axes, names: Sequence[str]) -> None:
    """As many as fit. In a long row the outer ones turn inwards, so as to stay in the picture."""
    longest = min(max(map(len, names)), LABEL_LENGTH)
    is_long = len(names) * (longest + 1) > AXIS_CHARACTERS
    count = max(AXIS_CHARACTERS // (longest + 5), 2) if is_long else len(names)
    ticks = np.unique(np.linspace(0, len(names) - 1, count).round().astype(int)).tolist()
    axes.set_xticks(ticks, [_short(names[at], LABEL_LENGTH) for at in ticks], size=8)
    if len(names) > 2 * len(ticks):
        axes.get_xticklabels()[-1].set_horizontalalignment("right")


def _histograms(figures: Figures, axes: Axes) -> None:
    edges = np.array(figures.bins, float)
    training, batch = figures.training_shares[1:-1], figures.batch_shares[1:-1]
    for end, side, way in ((0, "left", "below"), (-1, "right", "above")):
        if (beyond := figures.batch_shares[end]) >= 0.01:
            note = f"not drawn: {percent(beyond)} {way} {number(edges[end], 4)}"
            axes.text(-end, 1.02, note, ha=side, color=BATCH, size=7, transform=axes.transAxes)
    axes.stairs(training, edges, fill=True, color=TRAINING)
    axes.stairs(batch, edges, fill=True, color=BATCH, alpha=0.12)
    axes.stairs(batch, edges, color=BATCH, linewidth=1.4)
    _share_axes(axes, edges[0], edges[-1], figures.fences)


def _rows(title: str, draw: Callable[[Axes], None], axis: str, names: Sequence[str], is_share: bool) -> Markup:
    """A chart with a named row for each thing, as tall as they need."""
    labels = [_short(name, LABEL_LENGTH) for name in names]

    def framed(axes: Axes) -> None:
        draw(axes)
        axes.set_yticks(range(len(labels)), labels)
        axes.set_ylim(len(labels) - 0.4, -0.6)
        axes.xaxis.set_major_locator(MaxNLocator(4, steps=ROUND_STEPS))
        axes.xaxis.set_major_formatter(FuncFormatter(_share_tick if is_share else _tick))
        axes.grid(axis="x")

    left = 0.06 + 0.02 * max(map(len, labels))
    return _svg(title, framed, axis, "", left=left, height=BELOW + ABOVE + 0.1 + 0.2 * len(labels))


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


def _svg(
    title: str,
    draw: Callable[[Axes], None],
    x: str,
    y: str,
    left: float = 0.17,
    width: float = WIDTH,
    height: float = HEIGHT,
) -> Markup:
    """`x` and `y` are the titles of the axes."""
    # The salt keeps ids apart on one page, and the same from one run to the next.
    with style.context(["default", STYLE | {"svg.hashsalt": title}]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser supplies the fonts
        figure, bottom, tall = Figure((width, height)), BELOW / height, 1 - (BELOW + ABOVE) / height
        draw(figure.add_axes((left, bottom, RIGHT - left, tall)))
        figure.text((left + RIGHT) / 2, 0.04 / height, _short(x, 44), ha="center", size=8)
        if y:
            figure.text(0, bottom + tall / 2, _short(y, 20), rotation=90, va="center", size=8)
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


def _brief_tick(value: float, _: int | None = None) -> str:
    """For an upright axis, which has little room."""
    return f"{number(value / 1e6, 6)}M" if 1e6 <= abs(value) < 1e12 else number(value, 7)


def _share_tick(value: float, _: int | None = None) -> str:
    return percent(round(value, 9)) if 0 <= round(value, 9) <= 1 else ""


def _short(text: str, length: int) -> str:
    text = printable(text)
    return text if len(text) <= length else f"{text[: length // 2]}\u2026{text[-(length // 2 - 1) :]}"
