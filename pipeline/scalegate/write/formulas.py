"""Text that a spreadsheet would run when it opens a CSV file. A leading apostrophe keeps it text."""

import pyarrow as pa
import pyarrow.compute as pc

# Quotes do not help, and some spreadsheets trim a cell first.
FORMULA_START = r"^\s*[=@+-]"
# A signed number, offset or telephone number, or signs alone, such as the dash that means "none".
NO_FORMULA = r"^\s*[+-]([\d\s.,:]*([\d.][eE][+-]?\d+)?%?|[\s+/-]*)\s*$"


def defused(text: pa.Array | pa.ChunkedArray) -> tuple[pa.Array | pa.ChunkedArray, int]:
    """The text, and how many of its cells were changed.

    >>> text, count = defused(pa.array(["=2+2", "-2+2", "-2", "-"]))
    >>> text.to_pylist(), count
    (["'=2+2", "'-2+2", '-2', '-'], 2)
    """
    if (pc.min(text).as_py() or "") >= "A":  # a quick way out: spaces and all four signs sort before letters
        return text, 0
    suspects = pc.match_substring_regex(text, FORMULA_START)
    if not pc.any(suspects).as_py():
        return text, 0
    formulas = pc.and_not(suspects, pc.match_substring_regex(text, NO_FORMULA))
    return pc.if_else(formulas, pc.binary_replace_slice(text, 0, 0, "'"), text), pc.sum(formulas).as_py()
