"""The rows around a table that are no data: units under its header, and totals and notes under its last row."""

import re
from collections.abc import Sequence
from itertools import takewhile, zip_longest
from math import fsum, isclose

from scalegate.config.models import Read
from scalegate.core.finding import Finding, Kind
from scalegate.core.wording import counted, quoted
from scalegate.parse import dates
from scalegate.parse.cells import MISSING

Cells = Sequence[Sequence[str]]
MOST_UNIT_ROWS = 3
ROWS_COMPARED = 20
NO_VALUE = {mark.lower() for mark in MISSING}
FIGURE = re.compile(r"[^\w#\[]{0,3}\d[\d.,'\s]*(e[-+]?\d+)?\W{0,3}", re.IGNORECASE)
DATE = re.compile(rf"{dates.DATE}|\d\d?:\d\d", re.IGNORECASE)
NO_LABEL = re.compile(r"[\W_]*|[(\[].*[)\]]|(?i:units?|text|string)")
UNIT = re.compile(r"[(\[].*[)\]]|.*[°%].*")
NOTE = re.compile(
    r"(?i)((foot ?)?notes?|sources?|legend|end of)\b|[*©†¹²³\x1a]|#\D|_{3}|\(\d+ rows?|[^\W\d][\w ]*:(\s|$)"
    r"|([(\[]?\w{1,2}[)\]]|\d\d?[/.]) +[^\W\d]"
)
SENTENCE_WORDS = 8
SUMS = "total[est]?|totaal|sum|summe|suma|gesamt|insgesamt|razem|итого|всего|合計|合计|总计|합계"
TOTAL = re.compile(rf"(?i)\W*(grand |sub-?)?({SUMS})\W*")
SUBTOTAL = re.compile(r"(?i)\W*(sub[- ]?total|sous-total|zwischensumme|小計|小计)\b")
SUMMARY = re.compile(rf"{TOTAL.pattern}|\W*(average|mean|(closing|ending|end) balance|(end|schluss)?saldo)\W*")
MAYBE_TOTAL = re.compile(rf"{SUMMARY.pattern}|.*\b({SUMS}|all|overall|gesamt\w+)\b.*")
MOST_SUMMARY_ROWS = 3


def rows_of_units(below: Cells, settings: Read) -> tuple[int, list[Finding]]:
    """How many of the rows under the header to leave out."""
    if settings.skip_first is not None:
        return settings.skip_first, []
    if len(below) > 2 and TOTAL.fullmatch(label := _label(below[0])) and not any(label in row for row in below[1:]):
        message = "the first row looks like a total, and was read as data. Set read.skip_first: 1 to leave it out, or 0"
        return 0, [Kind.TOTAL_ROW.warn(message)]
    if label := next(filter(SUBTOTAL.match, map(_label, below[:-1])), ""):
        message = (
            f"a row with {quoted([label])} looks like a subtotal, and was read as data. "
            "Save the table without subtotals, or set read.skip_first: 0 if it is data"
        )
        return 0, [Kind.TOTAL_ROW.warn(message)]
    # A dash is for no unit, or for no value. Either way, such a row has no data.
    if len(below) > 1 and len(below[0]) > 1 and set(below[0]) - {""} == {"-"}:
        return 1, [Kind.UNITS_ROW.info("1 row of dashes under the header left out")]
    figures = _columns_of(FIGURE, below)
    times = _columns_of(DATE, below)
    run = list(takewhile(lambda row: _lacks_values(row, figures | times, settings), below[:MOST_UNIT_ROWS]))
    if not run or len(run) == len(below):
        return 0, []
    later = {cell for row in below[len(run) :] for cell in row if cell.lower() not in NO_VALUE}
    units = [cell for at, cell in enumerate(run[0]) if at in figures | times and cell]
    labels = [cell for row in run for at, cell in enumerate(row) if at not in figures | times]
    if later.union("?*").intersection(units) or (not times and any(re.match(r"\W*\d[^/\]]", unit) for unit in units)):
        return 0, []  # a mark for missing, or a value such as 12 kg
    has_no_label = all(map(NO_LABEL.fullmatch, labels)) and (bool(labels) or len(set(units)) > 1) and len(run[0]) > 1
    if times or has_no_label or (len(run) == 1 and len(run[0]) > 1 and all(map(UNIT.fullmatch, units))):
        message = f"{counted(len(run), 'row')} under the header, with {quoted(units)}, left out as units"
        return len(run), [Kind.UNITS_ROW.info(message)]
    if len(set(units)) == 1:
        return 0, []
    message = f"the first row has {quoted(units)} above numbers. If they are units, set read.skip_first: {len(run)}"
    return 0, [Kind.UNITS_ROW.warn(message)]


def table_end(rows: Cells, width: int, is_whole: bool, settings: Read) -> tuple[int, list[Finding]]:
    """Where the data stops among its last rows, which are all of them if `is_whole`."""
    filled = [index for index, row in enumerate(rows) if any(row)]
    if settings.skip_last is not None:
        return [*filled, len(rows)][max(len(filled) - settings.skip_last, 0)], []
    end, notes = _notes_start(rows, width) if width > 1 else len(rows), []
    data = [index for index in filled if index < end]
    if len(data) < len(filled):
        notes.append(Kind.FOOTNOTES.info(f"{counted(len(filled) - len(data), 'row')} of notes at the end left out"))
    table = [rows[index] for index in data]
    count = _summary_rows(table, is_whole)
    summary, above = table[len(table) - count :], table[: len(table) - count]
    if any(_adds_up(row, above, is_whole) for row in summary):
        return data[-count], [*notes, Kind.TOTAL_ROW.info(f"{counted(count, 'row')} of totals at the end left out")]
    if any(SUMMARY.fullmatch(_label(row)) for row in summary):
        footer = len(filled) - len(data)
        message = (
            "the last row looks like a total, and was read as data. "
            f"Set read.skip_last: {footer + count} to leave it out, or {footer} to keep it"
        )
        notes.append(Kind.TOTAL_ROW.warn(message))
    return end, notes


def _summary_rows(table: Cells, is_whole: bool) -> int:
    """How many last rows may sum up the others. A word that other rows have too is a label like any other."""
    if is_whole and len(table) > 3 and not _label(table[-1]) and not table[-1][0] and all(row[0] for row in table[:-1]):
        return 1
    labels = map(_label, reversed(table[1:][-MOST_SUMMARY_ROWS:]))
    words = takewhile(MAYBE_TOTAL.fullmatch, labels)
    return len(list(takewhile(lambda word: sum(word in row for row in table) == 1, words)))


def _label(row: Sequence[str]) -> str:
    return next((cell for cell in row if cell and not FIGURE.fullmatch(cell)), "")


def may_follow_data(row: Sequence[str]) -> bool:
    """A quick look at a table's last row, which spares most tables a closer one."""
    cells = [cell for cell in row if cell]
    return len(cells) < 2 or _is_pair(cells) or not row[0] or bool(MAYBE_TOTAL.fullmatch(_label(row)[:50]))


def _is_pair(cells: Sequence[str]) -> bool:
    """A footnote's mark, and its text."""
    return len(cells) == 2 and len(cells[0]) <= 4 and not FIGURE.fullmatch(cells[1])


def _columns_of(shape: re.Pattern[str], rows: Cells) -> set[int]:
    """Those in which the rows after the first few have this shape. In a short table, the last row speaks."""
    sample = rows[MOST_UNIT_ROWS:ROWS_COMPARED] or rows[-1:]
    if not rows or any(FIGURE.fullmatch(cell) or DATE.match(cell) for cell in rows[0] if cell != "1"):
        return set()
    columns = ([c for c in cells if c.lower() not in NO_VALUE] for cells in zip_longest(*sample, fillvalue=""))
    fits = shape.match if shape is DATE else shape.fullmatch
    return {at for at, cells in enumerate(columns) if 2 * sum(bool(fits(cell)) for cell in cells) > len(cells)}


def _lacks_values(row: Sequence[str], columns: set[int], settings: Read) -> bool:
    """Whether it has words, and no values, in these columns."""
    marks = settings.na_values
    missing = {*NO_VALUE, *map(str.lower, sum(marks.values(), ()) if isinstance(marks, dict) else marks)}
    cells = [row[at] for at in columns if at < len(row) and row[at].lower() not in missing]
    return bool(cells) and not any(FIGURE.fullmatch(cell) or DATE.match(cell) or cell.endswith("!") for cell in cells)


def _notes_start(rows: Cells, width: int) -> int:
    """Notes open with one cell: a word such as "Source", a sentence, or any words after a blank row.

    After a blank row, they may go on in two cells, as a mark and its text.
    """
    start, has_pairs = len(rows), False
    for index in reversed(range(1, len(rows))):
        cells = [cell for cell in rows[index] if cell]
        is_pair = _is_pair(cells)
        if (len(cells) > 1 and not is_pair) or (len(cells) == 1 and FIGURE.fullmatch(cells[0])):
            break
        has_pairs = has_pairs or is_pair
        if len(cells) == 1 and not DATE.match(cells[0]):
            words, is_apart = len(cells[0].split()), not any(rows[index - 1])
            is_first = bool(rows[index][0])
            is_sentence = words >= SENTENCE_WORDS and len(rows[index]) >= width  # or it may be a row that was cut
            is_note = bool(NOTE.match(cells[0])) or is_sentence
            if (is_apart and (is_note or words > 2)) or (is_note and is_first and not has_pairs):
                start = index
    return start


def _adds_up(last: Sequence[str], above: Cells, is_whole: bool) -> bool:
    """One sum is enough in a row that is called a total. In any other, it may be luck: 3 follows 1 and 2."""
    figures = {at: cell for at, cell in enumerate(last) if FIGURE.fullmatch(cell)}
    columns = {at: [row[at] for row in above if at < len(row) and FIGURE.fullmatch(row[at])] for at in figures}
    sums = sum(any(_is_sum(cell, columns[at], mark, is_whole) for mark in ".,") for at, cell in figures.items())
    return sums > 0 if TOTAL.fullmatch(_label(last)) else len(above) > 2 and 2 * sums > len(figures)


def _is_sum(cell: str, column: Sequence[str], mark: str, is_whole: bool) -> bool:
    """If only the column's end is at hand, a total is more than its sum."""
    total, values = _number(cell, mark), [_number(text, mark) for text in column]
    if total and len(values) > 1 and isclose(total, fsum(values), rel_tol=1e-4):
        return True
    return not is_whole and len(values) > ROWS_COMPARED and min(values) >= 0 and total > fsum(values) > 0


def _number(cell: str, mark: str) -> float:
    """Roughly: it only has to show a sum."""
    whole, _, fraction = re.sub(rf"[^\d{mark}]", "", cell).partition(mark)
    size = float(f"0{whole}.{fraction.replace(mark, '')}")
    return -size if re.match(r"\D*[-(\u2212]", cell) else size
