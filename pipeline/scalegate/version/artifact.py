"""What a version stores, and its one strict JSON file. See docs/formats.md."""

from __future__ import annotations

import json
from hashlib import sha256
from typing import Any

from pydantic import Field, ValidationError

from scalegate.config.models import Role, Settings
from scalegate.core.frozen import Frozen
from scalegate.core.schema import Locale, Schema
from scalegate.drift.baseline.model import Baseline
from scalegate.drift.forecast.model import Forecaster
from scalegate.errors import StoreError
from scalegate.steps.parameters import Parameters, StoredEncoder
from scalegate.training.split import Folds, LeftOut
from scalegate.version.migrations import migrated

FORMAT = 2


class Lineage(Frozen):
    source: str
    fingerprint: str
    """Of the values in order, whatever format they came in."""
    schema_file: str | None
    """A checksum of the schema's file, to notice that it was edited."""
    rows: dict[str, int]
    split: str
    cuts: tuple[float | None, float | None]
    copies_in: tuple[str, ...] = ()
    """Rows that are alike in these columns went to the same partition."""
    left_out: LeftOut | None = None
    folds: Folds | None = None
    """Those of target encoding, if there is any."""
    batches: tuple[str, ...] = ()
    """The published ones that a refit read."""
    created: str
    libraries: dict[str, str]


class Artifact(Frozen):
    format: int = FORMAT
    lineage: Lineage
    settings: Settings
    schema_: Schema = Field(alias="schema")
    spelling: Locale
    trims: bool = False
    """Whether the training table was a text file or a sheet, whose cells lose the spaces around them."""
    open_types: dict[str, str] = {}
    """What the columns that the schema leaves untyped, such as lists, came as: each an Arrow schema in Base64."""
    columns: tuple[str, ...]
    """In the order of the training table, which is that of every output."""
    roles: dict[str, Role]
    parameters: dict[str, Parameters]
    encoders: dict[str, StoredEncoder] = {}
    baseline: Baseline
    forecaster: Forecaster | None = None

    def identity(self) -> str:
        """The same for every fit of the same data with the same settings, whenever and wherever it ran."""
        document = self._document()
        document["lineage"] = {key: document["lineage"][key] for key in ("fingerprint", "schema_file", "rows", "cuts")}
        return _checksum(document)

    def to_json(self) -> bytes:
        document = self._document()
        return (_layout({"format": FORMAT, "checksum": _checksum(document)} | document) + "\n").encode()

    @classmethod
    def from_json(cls, content: bytes, where: str) -> Artifact:
        restore = "Restore it from a backup or from version control, or fit again."
        try:
            document = json.loads(content)
        except (ValueError, RecursionError) as error:
            raise StoreError(f"{where}: it is cut short or is not JSON ({error}). {restore}") from None
        if not isinstance(document, dict) or "format" not in document:
            raise StoreError(f"{where}: it is not a scalegate version. {restore}")
        if document["format"] not in range(1, FORMAT + 1):
            raise StoreError(
                f"{where}: it has format {document['format']}, and this release reads up to format {FORMAT}. "
                "Upgrade scalegate."
            )
        if document.pop("checksum", None) != _checksum(document):
            raise StoreError(
                f"{where}: it was edited or damaged after it was saved, since its checksum is wrong. {restore}"
            )
        try:
            return cls.model_validate(migrated(document))
        except ValidationError as error:
            first = error.errors()[0]
            raise StoreError(f"{where}: {'.'.join(map(str, first['loc']))}: {first['msg']}. {restore}") from None

    def _document(self) -> dict[str, Any]:
        document = self.model_dump(mode="json")
        # A column's exceptions hold only the keys that were given: the others follow the section.
        for key in ("outliers", "scaling", "encode"):
            for name, rule in getattr(self.settings, key).columns.items():
                document["settings"][key]["columns"][name] = rule.model_dump(mode="json", exclude_unset=True)
        return document


def _checksum(document: dict[str, Any]) -> str:
    """Of the content and not the bytes, so that line endings and formatters do no harm."""
    return sha256(json.dumps(document, sort_keys=True).encode()).hexdigest()


def _layout(value: Any, depth: int = 0) -> str:
    """JSON that diffs well: one key a line near the top, and each list or small object on a line of its own."""
    has_keys = isinstance(value, dict) and value
    is_small = has_keys and depth > 1 and not any(isinstance(item, dict) and item for item in value.values())
    if not has_keys or is_small or depth > 4:
        return json.dumps(value, ensure_ascii=False, allow_nan=False)
    indent = "  " * depth
    lines = (f"{indent}  {_layout(key)}: {_layout(item, depth + 1)}" for key, item in value.items())
    return "{\n" + ",\n".join(lines) + f"\n{indent}}}"
