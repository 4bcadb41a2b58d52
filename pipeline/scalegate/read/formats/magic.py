"""A file's format by its first bytes, for a file whose name says nothing or is wrong."""

import re
from dataclasses import replace

from scalegate.read.files import File

HEAD_BYTES = 4096
CODECS = {
    "gz": rb"\x1f\x8b",
    "bz2": rb"BZh\d1AY",
    "zst": rb"\x28\xb5\x2f\xfd",
    "xz": rb"\xfd7zXZ",
    "zip": rb"PK\x03\x04",
}
FORMATS = {
    "parquet": rb"PAR1",
    "arrow": rb"ARROW1|\xff\xff\xff\xff",
    "xlsx": rb"\xd0\xcf\x11\xe0|PK\x03\x04(?s:.*)(\[Content_Types\]\.xml|_rels/|xl/|docProps/|opendocument)",
    "json": rb'(\xef\xbb\xbf)?\s*(\[\s*)?\{\s*"[^"]*"\s*:',
    "csv": rb"\xff\xfe|\xfe\xff|[^\0\n{\[]*[,;\t|<][^\0]*\n[^\0]*\Z",
}


def by_content(file: File) -> File:
    """The same file under a name that suits it, if its bytes tell."""
    head, codec = _head(replace(file, true_name="x")), None
    if not (suffix := _first_match(FORMATS, head)) or suffix == "csv":
        codec = _first_match(CODECS, head)
    if codec:
        suffix = _first_match(FORMATS, _head(replace(file, true_name=f"x.{codec}"))) or file.suffix
    return replace(file, true_name=".".join(filter(None, ["x", suffix, codec]))) if suffix or codec else file


def _head(file: File) -> bytes:
    with file.open() as stream:
        return stream.read(HEAD_BYTES)


def _first_match(patterns: dict[str, bytes], head: bytes) -> str | None:
    return next((name for name, pattern in patterns.items() if re.match(pattern, head)), None)
