"""A column of labels in training, and the statistics that are watched on it."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Container, Sequence
from contextlib import suppress
from decimal import Decimal
from functools import cached_property
from typing import Literal
from unicodedata import combining, normalize

import numpy as np
import pyarrow as pa

from scalegate.core.chunk import Chunk, Floats, Ints
from scalegate.drift.baseline.reference import Reference
from scalegate.drift.cells import Cells, Measured, by_window
from scalegate.drift.statistics import COMMON_LABELS, OF_LABELS, Statistic
from scalegate.summaries.labels import PROSE_SPACES, checksum

MAX_LISTED = 600
MAX_LABEL_LENGTH = 64
SHOWN_SHARE = 0.01
FEW_LABELS, ROWS_PER_LABEL = 20, 4  # beyond a few, labels must recur this often on average, or they are free text


class Labels(Reference):
    """The labels that recur, commonest first. One more cell holds all others.

    Those that the schema lists are stored as text, and the rest by a checksum, since they may be people's names.
    """

    kind: Literal["labels"] = "labels"
    labels: dict[str, int]
    checksums: dict[int, int]
    folded: tuple[int, ...]
    """The checksum of each label's `fold`, by which another spelling of it is known."""
    others: int
    borderline: int
    """Rows whose label would not be listed without them. New rows like these count among the others."""

    @classmethod
    def learn(cls, counts: Counter[str], passing: set[str], public: Container[str]) -> Labels | None:
        """None for keys and free text. `passing` labels came and went within one period."""
        recurring = (item for item in counts.items() if item[1] > 1 and item[0] not in passing)
        ordered = sorted(recurring, key=lambda item: (-item[1], checksum(item[0])))
        cut = ordered[MAX_LISTED][1] if len(ordered) > MAX_LISTED else 1
        listed = {label: count for label, count in ordered if count > cut}
        total, covered = counts.total(), sum(listed.values())
        is_prose = sum(label.count(" ") >= PROSE_SPACES for label in counts) > max(len(counts) / 2, FEW_LABELS)
        if is_prose or 2 * covered < total or not listed or len(counts) > max(total / ROWS_PER_LABEL, FEW_LABELS):
            return None
        return cls(
            labels={label: count for label, count in listed.items() if label in public},
            checksums={checksum(label): count for label, count in listed.items() if label not in public},
            folded=tuple(sorted({checksum(fold(label)) for label in listed})),
            others=total - covered,
            borderline=sum(count for count in listed.values() if count == cut + 1),
        )

    def cell_of(self, text: pa.Array) -> Ints:
        coded = text.dictionary_encode()
        known = [self._cell(label) for label in coded.dictionary.cast(pa.string()).to_pylist()]
        return np.asarray(np.array(known, np.int64).take(coded.indices.to_numpy()))

    def names(self, text: pa.Array) -> dict[int, str]:
        """What a report on these values may call each cell: the stored text, or a common label's among them."""
        if not self.checksums:
            return dict(enumerate(self.labels))
        seen = {self._cell(label): label for label in text.dictionary_encode().dictionary.cast(pa.string()).to_pylist()}
        counts = self.training[:-1]
        shown = {cell: label for cell, label in seen.items() if cell < len(counts)}
        shown = {cell: label for cell, label in shown.items() if may_be_shown(label, counts[cell], counts.sum())}
        return shown | dict(enumerate(self.labels))

    def is_respelt(self, label: str) -> bool:
        return checksum(fold(label)) in self.folded

    def _cell(self, label: str) -> int:
        return self._by_key.get(label if label in self.labels else checksum(label), len(self._by_key))

    @cached_property
    def _by_key(self) -> dict[str | int, int]:
        keys: list[str | int] = [*self.labels, *self.checksums]
        return {key: cell for cell, key in enumerate(keys)}

    def measure(self, values: pa.Array, window: Ints, windows: int) -> Measured:
        return Measured(by_window(window, windows, self.cell_of(values), len(self.training)), self.training)

    @property
    def statistics(self) -> Sequence[Statistic]:
        return [*COMMON_LABELS[: len(self._by_key)], *OF_LABELS]

    @cached_property
    def cells(self) -> Cells:
        return Cells(np.array([*self.labels.values(), *self.checksums.values(), self.others + self.borderline], float))

    @cached_property
    def ranks(self) -> Floats:
        """A number for each cell, by which a mix of labels has a level."""
        return np.cumsum(self.cells.shares) - self.cells.shares / 2

    @property
    def novelty(self) -> float:
        """The share of a new batch that may be unlisted (Good, 1953)."""
        return float(self.training[-1] / self.training.sum())

    def nearest_training(self, batch: Floats) -> Floats:
        """The training counts, with as many of the borderline rows among the others as suits this batch best."""
        listed = self.training[:-1]
        suiting = listed.sum() * batch[-1] / max(batch[:-1].sum(), 1)
        return np.append(listed, np.clip(suiting, self.others, self.others + self.borderline))


def may_be_shown(text: str, count: float, total: float) -> bool:
    """Whether a report may quote a label. What is rare, long or an address may be private."""
    return count > 1 and count / total >= SHOWN_SHARE and len(text) <= MAX_LABEL_LENGTH and "@" not in text


def fold(label: str) -> str:
    """What is left of a label without case, spacing and accents, or of a code without the way that it was written.

    >>> fold("São_Paulo ") == fold("SAO PAULO"), fold("011") == fold("11.0"), fold("A+") == fold("A-")
    (True, True, False)
    """
    with suppress(ArithmeticError):
        return str(Decimal(label).normalize())
    letters = "".join(letter for letter in normalize("NFKD", label.casefold()) if not combining(letter))
    return re.sub(r"[\s_]|(?<=\w)-(?=\w)", "", letters)


def present_labels(rows: Chunk, name: str) -> pa.Array:
    """A column without its nulls, which among numeric codes may be NaN."""
    column = rows.column(name)
    return column.filter(~rows.missing(name)) if pa.types.is_floating(column.type) else column.drop_null()
