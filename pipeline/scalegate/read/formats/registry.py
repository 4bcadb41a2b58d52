"""The file formats. A new one is a reader and a line in `FORMATS`."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from scalegate.parse.raw import RawChunk, Reading
from scalegate.read.files import CODECS, File
from scalegate.read.formats import columnar, delimited, excel, json_records


@dataclass(frozen=True)
class Format:
    """`is_text` says that people write its cells, so that each file has its own locale and is slow to parse."""

    suffixes: str
    read: Callable[[File, Reading], Iterator[RawChunk]]
    is_text: bool


DELIMITED = Format("csv tsv psv tab txt dat data", delimited.read, is_text=True)
PARQUET = Format("parquet pq parq", columnar.read_parquet, is_text=False)
JSON = Format("json jsonl ndjson", json_records.read, is_text=True)
FORMATS = (
    DELIMITED,
    PARQUET,
    Format("arrow feather ipc arrows", columnar.read_arrow, is_text=False),
    JSON,
    Format("xlsx xlsm xls xlsb ods", excel.read, is_text=True),
)
BY_SUFFIX = {suffix: entry for entry in FORMATS for suffix in entry.suffixes.split()}
DATA_SUFFIXES = {*BY_SUFFIX, *CODECS}


def format_of(file: File) -> Format:
    return BY_SUFFIX.get(file.suffix, DELIMITED)
