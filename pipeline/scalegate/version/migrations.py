"""A version of an earlier format, as today's format would hold it. The stored file is never rewritten."""

import re
from typing import Any

from scalegate.drift.baseline.labels import fold
from scalegate.summaries.labels import checksum

Document = dict[str, Any]
TEXT_FILE = re.compile(r"(?i)\.(csv|tsv|txt|xlsx?)\b")


def migrated(document: Document) -> Document:
    return _from_format_1(document) if document["format"] == 1 else document


def _from_format_1(document: Document) -> Document:
    for watched in document["baseline"]["columns"].values():
        reference = watched["reference"]
        if reference and reference["kind"] == "labels":
            reference["checksums"] = reference.pop("rare")
            reference["folded"] = sorted({checksum(fold(label)) for label in reference["labels"]})
    # It did not record the training table's order. Only a schema that came from the table itself shows that.
    columns = document["schema"]["columns"]
    is_inferred = document["lineage"]["schema_file"] is None and all(
        column["nullable"] and not column["rules"] for column in columns.values()
    )
    trims = bool(TEXT_FILE.search(document["lineage"]["source"]))
    return document | {"format": 2, "trims": trims, "columns": list(columns) if is_inferred else [], "roles": {}}
