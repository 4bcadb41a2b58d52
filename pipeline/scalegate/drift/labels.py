"""A column of labels in training, and the statistics that are watched on it."""

from __future__ import annotations

from collections import Counter
from functools import cached_property
from typing import Literal

import numpy as np
import pyarrow as pa

from scalegate.chunk import Floats, Ints
from scalegate.drift.reference import Measured, arcsine, by_window
from scalegate.frozen import Frozen
from scalegate.summaries.labels import checksum

MAX_LISTED = 600
MAX_LABEL_LENGTH = 64
WATCHED_LABELS = 8


class Labels(Frozen):
    """The labels that recur, commonest first: common ones as text, then rare ones by a checksum, since they may
    be people's names. One more cell holds all others."""

    kind: Literal["labels"] = "labels"
    labels: dict[str, int]
    rare: dict[int, int]
    others: int
    borderline: int
    """Rows whose label would not be listed without them. New rows like these count among the others."""

    @classmethod
    def learn(cls, counts: Counter[str], passing: set[str]) -> Labels | None:
        """None for keys and free text. `passing` labels came and went within one period."""
        recurring = (item for item in counts.items() if item[1] > 1 and item[0] not in passing)
        ordered = sorted(recurring, key=lambda item: (-item[1], item[0]))
        cut = ordered[MAX_LISTED][1] if len(ordered) > MAX_LISTED else 1
        listed = {label: count for label, count in ordered if count > cut}
        total, covered = counts.total(), sum(listed.values())
        prose = sum(label.count(" ") >= 5 for label in counts) > max(len(counts) / 2, 20)
        if prose or 2 * covered < total or not listed or len(counts) > max(total / 4, 20):
            return None
        common = {label: count for label, count in listed.items() if is_label(label, count, total)}
        return cls(
            labels=common,
            rare={checksum(label): count for label, count in listed.items() if label not in common},
            others=total - covered,
            borderline=sum(count for count in listed.values() if count == cut + 1),
        )

    def cells(self, text: pa.Array) -> Ints:
        coded, other = text.dictionary_encode(), len(self._cells)
        labels = coded.dictionary.cast(pa.string()).to_pylist()
        known = [self._cells.get(label if label in self.labels else checksum(label), other) for label in labels]
        return np.asarray(np.array(known, np.int64).take(coded.indices.to_numpy()))

    @cached_property
    def _cells(self) -> dict[str | int, int]:
        keys: list[str | int] = [*self.labels, *self.rare]
        return {key: cell for cell, key in enumerate(keys)}

    def measure(self, text: pa.Array, window: Ints, windows: int) -> Measured:
        return Measured(by_window(window, windows, self.cells(text), len(self.training)))

    def statistics(self, measured: Measured) -> dict[str, Floats]:
        shares = measured.counts / np.maximum(measured.counts.sum(axis=1, keepdims=True), 1)
        overlap = np.sqrt(shares * self.training / self.training.sum()).sum(axis=1)
        watched = dict(zip(self.score_names, arcsine(shares.T[self.scores.argmax(axis=1)]), strict=True))
        return watched | {"mix": 2 * np.arccos(np.minimum(overlap, 1))}

    @cached_property
    def training(self) -> Floats:
        return np.array([*self.labels.values(), *self.rare.values(), self.others + self.borderline], float)

    @property
    def novelty(self) -> float:
        """The share of a new batch that may be unlisted (Good, 1953)."""
        return float(self.training[-1] / self.training.sum())

    def nearest_training(self, batch: Floats) -> Floats:
        """The training counts, with as many of the borderline rows among the others as suits this batch best."""
        listed = self.training[:-1]
        suiting = listed.sum() * batch[-1] / max(batch[:-1].sum(), 1)
        return np.append(listed, np.clip(suiting, self.others, self.others + self.borderline))

    @cached_property
    def score_names(self) -> list[str]:
        return [*(f"label {index + 1}" for index in range(min(len(self._cells), WATCHED_LABELS))), "others"]

    @cached_property
    def scores(self) -> Floats:
        cells = [*range(len(self.score_names) - 1), len(self._cells)]
        return np.asarray(np.equal.outer(cells, np.arange(len(self.training))), float)


def is_label(text: str, count: int, total: int) -> bool:
    """Whether text may be stored or shown. What is rare, long or an address may be private."""
    return count > 1 and 100 * count >= total and len(text) <= MAX_LABEL_LENGTH and "@" not in text
