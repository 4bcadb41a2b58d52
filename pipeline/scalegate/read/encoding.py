"""Which encoding some bytes are in, and whether their text may be garbled."""

import codecs
import re

from scalegate.core.finding import Finding, Kind
from scalegate.errors import UnreadableData

ASCII = bytes(range(128))
BOMS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
NOT_UTF8 = re.compile("[\udc80-\udcff]")  # what surrogateescape makes of such a byte
MOJIBAKE = re.compile("\ufffd|[\xc3\xc5\xd0][\x81-\xbf]|\xc2[\xa0-\xbf]|\xe2\u20ac|\xef\xbb\xbf")
WESTERN = "cp1252"
LATIN = (WESTERN, "cp1250", "iso8859-2", "cp1254", "cp1257", "mac-roman", "cp850")
OTHER_SCRIPTS = tuple("cp1251 koi8-r cp1253 cp1255 cp1256 cp874 cp932 euc_jis_2004 gb18030 big5hkscs cp949".split())
WORD = re.compile(rb"[A-Za-z\x80-\xff]{3,}|[\x80-\xff]{2}")  # a lone sign, as in °C or £5, tells nothing
SAMPLE_BYTES = 2**16
SAMPLE_WORDS = 500
# The share of the likeliest encoding's score below which cp1252 is doubted, and refused. Of 426 samples of Western
# names, 14 are then doubted and none is refused. Of 702 in other code pages 27 pass, and 19 of those are one word.
DOUBTFUL, UNLIKELY = 0.7, 0.5
ENOUGH_WORDS = 3


def encoding_of(block: bytes, is_last: bool, given: str | None, notes: list[Finding]) -> str:
    """From the first block that is not all ASCII. A BOM is never there by chance, and valid UTF-8 hardly ever."""
    marked = next((name for bom, name in BOMS.items() if block.startswith(bom)), None)
    sample = block.lstrip(ASCII)[:SAMPLE_BYTES]
    text = codecs.getincrementaldecoder("utf-8")("surrogateescape").decode(sample, is_last and block.endswith(sample))
    if given and not marked:
        if not given.startswith("utf") and text and not NOT_UTF8.search(text):
            notes.append(Kind.GARBLED.warn(f"it was read as {given}, but looks like UTF-8. Remove read.encoding"))
        return given
    encoding = marked or (WESTERN if NOT_UTF8.match(text) else "utf-8")
    if encoding != "utf-8":
        notes.append(Kind.ENCODING.info(f"the text was read as {encoding}"))
    elif not given and (garbled := MOJIBAKE.search(text)):
        message = (
            f'it holds "{garbled[0]}", so its text was garbled before it was saved. '
            "Export it again, or set read.encoding: utf-8 to take it as it is"
        )
        notes.append(Kind.GARBLED.warn(message))
    return encoding


class WesternCheck:
    """Nearly any bytes pass for cp1252, so chardet judges the words whenever a block brings a new letter."""

    def __init__(self, notes: list[Finding]) -> None:
        self._notes = notes
        self._seen = ASCII
        self._words: dict[bytes, None] = {}

    def __call__(self, block: bytes) -> bytes:
        if new := bytes(set(block.translate(None, self._seen))):
            self._seen += new
            starts = {max(block.find(byte) - 100, 0) for byte in new}
            samples = [*(block[start : start + 200] for start in sorted(starts)), block[min(starts) :][:SAMPLE_BYTES]]
            words = dict.fromkeys(word for word in WORD.findall(b" ".join(samples)) if not word.isascii())
            self._words |= dict.fromkeys(list(words)[:SAMPLE_WORDS])
            if self._words:
                self._judge(b" ".join(self._words) + b" ")
        return block

    def _judge(self, words: bytes) -> None:
        import chardet

        candidates = LATIN + OTHER_SCRIPTS if re.search(rb"[\x80-\xff]{2}", words) else LATIN
        guesses = chardet.detect_all(words, ignore_threshold=True, include_encodings=candidates)
        scores = {codecs.lookup(guess["encoding"] or WESTERN).name: guess["confidence"] for guess in guesses}
        western, best = words.decode(WESTERN, "replace"), max(scores, key=scores.__getitem__)
        score = max((scores[name] for name in scores if words.decode(name, "replace") == western), default=0)
        if score >= DOUBTFUL * scores[best]:
            return
        readings = ((word.decode(WESTERN, "replace"), word.decode(best, "replace")) for word in self._words)
        ours, theirs = next((pair for pair in readings if pair[0] != pair[1]), (western, western))
        message = (
            f'it is not UTF-8, and "{ours[:30]}" in {WESTERN} would be "{theirs[:30]}" in {best}. '
            f"Set read.encoding: {best}, or whichever is right"
        )
        is_sure = len(self._words) >= ENOUGH_WORDS or best not in LATIN or "\ufffd" in western
        if is_sure and score < UNLIKELY * scores[best]:
            raise UnreadableData(message)
        self._notes.append(Kind.GARBLED.warn(f"{message}. It was read as {WESTERN}"))
