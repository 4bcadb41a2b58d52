"""Charts of a few kilobytes that need no plotting library. Each brings its own paper, so it reads on any theme."""

from base64 import b64encode
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from html import escape
from math import ceil, floor, log10

from scalegate.core.verdict import Figures, Status
from scalegate.core.wording import number, percent, printable
from scalegate.render import markdown

INK, FAINT, RULE, TRAINING, BAND, BATCH = "#30363d", "#59636e", "#d8dde4", "#a9b2c0", "#e6eaf0", "#1f63d6"
COLOURS: dict[Status, str] = {"pass": BATCH, "warn": "#b45309", "fail": "#d1242f"}
WIDTH, LEFT, RIGHT, TOP = 600, 72, 584, 38
ROW, BEYOND = 22, 12
DIGIT = 7.7  # the width of one in the widest of the usual fonts
# Beyond so many times the span of the points that passed, a point is drawn past the edge, or it would flatten them.
REACH = 10


@dataclass(frozen=True)
class Sketch:
    title: str
    height: int
    shapes: Sequence[str]

    @property
    def svg(self) -> str:
        size = f'width="{WIDTH}" height="{self.height}"'
        return (
            f'<svg xmlns="http://www.w3.org/2000/svg" {size} viewBox="0 0 {WIDTH} {self.height}" '
            f'font-family="sans-serif" font-size="12" fill="{INK}">'
            f'<rect {size} rx="6" fill="#fff" stroke="{RULE}"/>'
            f'<g font-weight="bold" font-size="13">{_text(12, 20, self.title)}</g>{"".join(self.shapes)}</svg>'
        )

    @property
    def markdown(self) -> str:
        return f"![{markdown.escape(self.title)}](data:image/svg+xml;base64,{b64encode(self.svg.encode()).decode()})"


@dataclass(frozen=True)
class Point:
    """One batch's value, if it has one, and the gravest that was found of it."""

    batch: str
    value: float | None
    status: Status


@dataclass(frozen=True)
class Band:
    name: str
    low: float
    high: float


@dataclass(frozen=True)
class _Axis:
    """From values to pixels."""

    low: float
    high: float
    start: float
    end: float

    def __call__(self, value: float) -> float:
        span = self.high / 2 - self.low / 2  # halves, since the whole may overflow
        share = (min(max(value, self.low), self.high) / 2 - self.low / 2) / span if span else 0.5
        return self.start + share * (self.end - self.start)


def over_time(
    subject: str, measure: str, points: Sequence[Point], band: Band | None, show: Callable[[float], str] = number
) -> Sketch:
    """The points are numbered from 1. Their shape gives their status too, for those who cannot tell the colours."""
    bottom = TOP + 72
    y = _Axis(*_view(points, band), bottom - BEYOND / 2, TOP + BEYOND / 2)
    left = max(LEFT, 12 + _width([show(y.low), show(y.high)]))
    step = (RIGHT - left) / len(points)

    def place(value: float) -> float:
        if value > y.high:
            return y.end - BEYOND
        return y.start + BEYOND if value < y.low else y(value)

    shapes = []
    if band:
        shapes.append(_box(left, y(band.high) - 1, RIGHT - left, y(band.low) - y(band.high) + 2, BAND))
        shapes += [_box(LEFT, bottom + 49, 10, 10, BAND), _text(LEFT + 14, bottom + 58, band.name, colour=FAINT)]
    for tick in dict.fromkeys([y.low, y.high]):
        shapes += [_rule(y(tick), left), _text(left - 6, y(tick) + 4, show(tick), "end")]
    across = [left + (index + 0.5) * step for index in range(len(points))]
    drawn = [(x, point.value, point.status) for x, point in zip(across, points, strict=True) if point.value is not None]
    line = " ".join(f"{x:.0f},{place(value):.0f}" for x, value, _ in drawn)
    shapes.append(f'<polyline points="{line}" fill="none" stroke="{BATCH}" stroke-opacity=".5"/>')
    shapes += [_mark(x, place(value), status) for x, value, status in drawn]
    for x, value, status in [each for each in drawn if not y.low <= each[1] <= y.high][-1:]:
        note = f"{show(value)}, off the scale"
        side, gap = ("end", -9) if x > WIDTH / 2 else ("start", 9)
        shapes.append(_text(x + gap, place(value) + 4, note, side, COLOURS[status]))
    for index, (x, point) in enumerate(zip(across, points, strict=True), 1):
        shapes.append(
            _text(x, bottom + 22, str(index), "middle", INK if point.status == "pass" else COLOURS[point.status])
        )
    shapes.append(_text(left - 6, bottom + 22, "batch", "end"))
    shapes.append(_text(LEFT, bottom + 41, _caption(points), colour=FAINT))
    return Sketch(short(f"{short(subject, 40)}: {measure}", 75), bottom + (68 if band else 51), shapes)


def distribution(column: str, figures: Figures) -> Sketch:
    """The shares of the batch's values beside those of training."""
    if isinstance(figures.bins[0], str):
        rows = zip([*map(str, figures.bins), "(other)"], figures.training_shares, figures.batch_shares, strict=True)
        return _bars(f"{short(column, 30)}: share of each label", [row for row in rows if any(row[1:])], "training")
    edges, bottom = [float(edge) for edge in figures.bins], TOP + 100
    y = _Axis(0, max(*figures.training_shares, *figures.batch_shares), bottom, TOP)
    step = (RIGHT - LEFT) / len(figures.batch_shares)
    shapes = [*_legend({"training": TRAINING, "this batch": BATCH})]
    for tick in (0, y.high):
        shapes += [_rule(y(tick)), _text(LEFT - 6, y(tick) + 4, percent(tick), "end")]
    for shares, offset, colour in ((figures.training_shares, 0.08, TRAINING), (figures.batch_shares, 0.5, BATCH)):
        tops = ((index, min(y(share), bottom - 1)) for index, share in enumerate(shares) if share)
        shapes += [_box(LEFT + (index + offset) * step, top, 0.42 * step, bottom - top, colour) for index, top in tops]
    x = _Axis(edges[0], edges[-1], LEFT + step, RIGHT - step)  # the outer bars are of all that lies beyond the edges
    ticks = [(x(tick), number(tick, 12)) for tick in _round_values(x.low, x.high)]
    stride = ceil(len(ticks) * _width([text for _, text in ticks]) / (x.end - x.start)) or 1
    for at, text in ticks[stride // 2 :: stride]:
        shapes += [_box(at, bottom, 1, 5, INK), _text(at, bottom + 18, text, "middle")]
    return Sketch(f"{short(column, 30)}: share of rows by value", bottom + 28, shapes)


def gaps(column: str, figures: Figures) -> Sketch:
    """The share of missing values beside the most that would not have warned."""
    _, most = figures.normal.get("missing", (0, 0))
    return _bars(f"{short(column, 30)}: share of rows", [("missing", most, figures.missing)], "ordinary, at most")


def segments(column: str, rows: Sequence[tuple[str, float, float]]) -> Sketch:
    """Each row is a segment's name, the value that training expects of it, and the batch's."""
    values = [value for _, *pair in rows for value in pair]
    moves = [f"{number(then, 4)} \u2192 {number(now, 4)}" for _, then, now in rows]
    x = _Axis(min(values), max(values), 170, RIGHT - max(140, _width(moves)))
    shapes = [*_legend({"training": TRAINING, "this batch": BATCH})]
    for index, (name, then, now) in enumerate(rows):
        y = TOP + index * ROW + 6
        shapes += [
            _text(x.start - 12, y + 4, short(name, 19), "end"),
            _box(x.start, y, x.end - x.start, 1, RULE),
            _box(x(then) - 4, y - 7, 8, 15, TRAINING),
            _box(x(now) - 4, y - 4, 8, 9, BATCH),
            _text(RIGHT, y + 4, moves[index], "end"),
        ]
    return Sketch(f"{short(column, 24)}: typical value by segment", TOP + len(rows) * ROW + 6, shapes)


def short(text: str, length: int) -> str:
    """Both ends are kept, since names often differ only at one.

    >>> short("sales-2025-03-01.csv", 11)
    'sales…1.csv'
    """
    text, half = printable(text), (length - 1) // 2
    return text if len(text) <= length else f"{text[:half]}\u2026{text[-half:]}"


def _bars(title: str, rows: Sequence[tuple[str, float, float]], before: str) -> Sketch:
    x = _Axis(0, max((max(shares) for _, *shares in rows), default=0) or 1, 160, RIGHT - 100)
    shapes = [*_legend({before: TRAINING, "this batch": BATCH})]
    for index, (label, then, now) in enumerate(rows):
        top = TOP + index * ROW
        shapes += [
            _text(x.start - 6, top + 12, short(label, 19), "end"),
            _box(x.start, top, x(then) - x.start, 8, TRAINING),
            _box(x.start, top + 8, x(now) - x.start, 8, BATCH),
            _text(RIGHT, top + 12, f"{percent(then)} \u2192 {percent(now)}", "end"),
        ]
    return Sketch(title, TOP + len(rows) * ROW + 6, shapes)


def _view(points: Sequence[Point], band: Band | None) -> tuple[float, float]:
    values = [point.value for point in points if point.value is not None]
    usual = [point.value for point in points if point.value is not None and point.status == "pass"]
    usual += [band.low, band.high] if band else []
    if usual and (reach := REACH * (max(usual) - min(usual))):
        values = [value for value in values if min(usual) - reach <= value <= max(usual) + reach]
    return min([*values, *usual], default=0), max([*values, *usual], default=0)


def _round_values(low: float, high: float) -> list[float]:
    """A few.

    >>> _round_values(895, 101_460)
    [20000.0, 40000.0, 60000.0, 80000.0, 100000.0]
    """
    least = high / 6 - low / 6
    if least < 1e-300:
        return [low]
    power = 10.0 ** floor(log10(least))
    step = next(power * each for each in (1, 2, 2.5, 5, 10) if power * each >= least)
    return [step * index for index in range(ceil(low / step), floor(high / step) + 1)]


def _caption(points: Sequence[Point]) -> str:
    """The names of the last batch, of the first and last that stand out, and of the first if there is room."""
    marked = [index for index, point in enumerate(points) if point.status != "pass"]
    named = list(dict.fromkeys([len(points) - 1, *marked[:1], *marked[-1:], 0]))[:3]
    return " \u00b7 ".join(f"{index + 1}: {short(points[index].batch, 23)}" for index in sorted(named))


def _legend(colours: dict[str, str]) -> Iterator[str]:
    right = float(RIGHT)
    for name, colour in reversed(colours.items()):
        right -= 6.3 * len(name)
        yield _box(right - 14, 11, 10, 10, colour) + _text(right, 20, name)
        right -= 24


def _mark(x: float, y: float, status: Status) -> str:
    if status == "pass":
        return f'<circle cx="{x:.0f}" cy="{y:.0f}" r="3" fill="{BATCH}"/>'
    if status == "warn":
        return f'<path d="M{x:.0f} {y - 6:.0f}l6 10h-12z" fill="{COLOURS[status]}"/>'
    return _box(x - 5, y - 5, 10, 10, COLOURS[status])


def _width(texts: Sequence[str]) -> float:
    return DIGIT * max(map(len, texts), default=0)


def _rule(y: float, left: float = LEFT) -> str:
    return _box(left, y, RIGHT - left, 1, RULE)


def _box(x: float, y: float, width: float, height: float, colour: str) -> str:
    return f'<rect x="{x:.0f}" y="{y:.0f}" width="{width:.0f}" height="{height:.0f}" fill="{colour}"/>'


def _text(x: float, y: float, text: str, anchor: str = "start", colour: str = INK) -> str:
    fill = "" if colour == INK else f' fill="{colour}"'
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}"{fill}>{escape(printable(text))}</text>'
