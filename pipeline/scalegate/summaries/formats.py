"""How a text is written, as one number that holds none of it: its length, and the classes of its characters."""

import string

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scalegate.core.chunk import Ints, to_mask

CLASSES = {
    "small letters": string.ascii_lowercase.encode(),
    "capitals": string.ascii_uppercase.encode(),
    "digits": string.digits.encode(),
    "spaces": string.whitespace.encode(),
    "punctuation": string.punctuation.encode(),
    "characters beyond ASCII": bytes(range(128, 256)),
}
CLASS_SETS = 2 ** len(CLASSES)
NULL_WORDS = ["", *r"- -- . ? \n null (null) none nil nan nat na n/a #n/a <na> unknown undefined missing".split()]
NULL_FORMAT = 0
_BITS = np.zeros(256, np.uint8)
for _bit, _members in enumerate(CLASSES.values()):
    _BITS[list(_members)] = 1 << _bit


def formats(texts: pa.Array) -> Ints:
    """The length times `CLASS_SETS`, plus a bit for each class. A word that stands for null has `NULL_FORMAT`.

    >>> [divmod(code, CLASS_SETS) for code in formats(pa.array(["ab", "A1", "N/A"])).tolist()]
    [(2, 1), (2, 6), (0, 0)]
    """
    texts = texts.fill_null("").cast(pa.large_string())
    if not len(texts):
        return np.empty(0, np.int64)
    _, offsets, content = texts.buffers()
    starts = np.frombuffer(offsets, np.int64, len(texts) + 1, 8 * texts.offset)
    bits = np.append(_BITS[np.frombuffer(content or b"", np.uint8)[starts[0] : starts[-1]]], np.uint8(0))
    codes = pc.utf8_length(texts).to_numpy() * CLASS_SETS + np.bitwise_or.reduceat(bits, starts[:-1] - starts[0])
    is_null = to_mask(pc.is_in(pc.ascii_lower(pc.ascii_trim_whitespace(texts)), pa.array(NULL_WORDS, texts.type)))
    return np.where(is_null, NULL_FORMAT, codes)
