"""Encoders of labels. Each gives a label its code, and looks the code up in a table."""

from abc import abstractmethod
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from scalegate.config.models import EncodeRule
from scalegate.core.chunk import Chunk, Floats, Ints, Mask, to_series
from scalegate.core.packed import Packed
from scalegate.core.schema import Column, typed
from scalegate.steps.encoder import Encoder, Outputs
from scalegate.steps.labels import Label, factorized, in_order, label_of, suffixes

POOLED = "infrequent_sklearn"


class LabelEncoder(Encoder):
    """A label's code is its index in `labels`. Every other label has the code after the last."""

    method: str
    labels: tuple[Label, ...]

    @property
    @abstractmethod
    def table(self) -> Outputs:
        """The outputs of each code."""

    def output_columns(self, name: str) -> list[str]:
        return [f"{name}_{self.method}" if self.keeps_column else name]

    def apply(self, rows: Chunk, name: str, folds: Ints | None = None) -> Outputs:
        return self.table.take(self.codes(rows.column(name)), axis=1)

    def apply_one(self, value: Any) -> list[float]:
        outputs: list[float] = self.table[:, self._code(label_of(value))].tolist()
        return outputs

    def codes(self, cells: pa.Array) -> Ints:
        indices, labels = factorized(cells)
        return np.array(list(map(self._code, labels))).take(indices)

    def _code(self, label: Label) -> int:
        return self._codes.get(label, len(self.labels))

    @cached_property
    def _codes(self) -> dict[Label, int]:
        return {label: code for code, label in enumerate(self.labels)}

    def _decoded(self, codes: Ints, is_known: Mask) -> pd.Series:
        return to_series(pa.array(self.labels).take(pa.array(codes, mask=~is_known)))


class OneHot(LabelEncoder):
    """If `pools`, one more column stands for all other labels."""

    method: Literal["onehot"] = "onehot"
    pools: bool

    @classmethod
    def learn(cls, counts: Counter[Label], rule: EncodeRule) -> Self:
        """Of labels that tie at the cap the later ones stay, as in scikit-learn."""
        frequent = [label for label in in_order(counts) if counts[label] >= rule.min_frequency]
        pools = len(frequent) < len(counts) or len(frequent) >= rule.max_categories
        if pools:
            frequent = sorted(frequent, key=counts.__getitem__)[::-1][: rule.max_categories - 1]
        return cls(labels=tuple(in_order(frequent)), pools=pools)

    @cached_property
    def table(self) -> Outputs:
        return np.eye(len(self.labels) + self.pools, len(self.labels) + 1, dtype=np.int8)

    def output_columns(self, name: str) -> list[str]:
        endings = [*suffixes(self.labels), POOLED] if self.pools else suffixes(self.labels)
        return [f"{name}_{ending}" for ending in endings]

    def apply(self, rows: Chunk, name: str, folds: Ints | None = None) -> Outputs:
        """Setting one cell a row is far quicker than looking every cell up."""
        outputs = np.zeros((len(self.labels) + 1, len(rows)), np.int8)
        outputs.ravel()[self.codes(rows.column(name)) * len(rows) + np.arange(len(rows))] = 1
        return outputs[: len(self.labels) + self.pools]

    def inverse(self, outputs: Floats, kept: pd.Series | None) -> pd.Series:
        if kept is not None:
            return kept
        codes = outputs.argmax(axis=0)
        return self._decoded(codes, (outputs.max(axis=0) > 0) & (codes < len(self.labels)))


class Ordinal(LabelEncoder):
    """0, 1, 2 and so on. An unseen or missing label is -1."""

    method: Literal["ordinal"] = "ordinal"

    @classmethod
    def learn(cls, counts: Counter[Label], column: Column) -> Self:
        labels = dict.fromkeys([*_schema_order(column), *in_order(counts)])
        return cls(labels=tuple(label for label in labels if label is not None))

    @cached_property
    def table(self) -> Outputs:
        return np.array([[*range(len(self.labels)), -1]], float)

    def inverse(self, outputs: Floats, kept: pd.Series | None) -> pd.Series:
        if kept is not None:
            return kept
        codes = np.nan_to_num(outputs[0].round(), nan=-1).clip(-1, len(self.labels)).astype(np.int64)
        return self._decoded(codes, (codes >= 0) & (codes < len(self.labels)))


class Frequency(LabelEncoder):
    """The share of the training rows that have the label."""

    method: Literal["frequency"] = "frequency"
    counts: tuple[int, ...]

    @classmethod
    def learn(cls, counts: Counter[Label]) -> Self:
        labels = tuple(in_order(counts))
        return cls(labels=labels, counts=tuple(counts[label] for label in labels))

    @cached_property
    def table(self) -> Outputs:
        return np.divide([[*self.counts, 0]], sum(self.counts))


class Target(LabelEncoder):
    """How far a label moves the target from its mean, in standard deviations. See `training/target_effects.py`.

    `effects` has a table for each fold, and last the one for rows that are in none. `classes` are the target's,
    if it has more than two.
    """

    method: Literal["target"] = "target"
    classes: tuple[Label, ...] = ()
    effects: Packed

    @property
    def table(self) -> Outputs:
        return np.asarray(self.effects.array[-1])

    def output_columns(self, name: str) -> list[str]:
        return [f"{name}_{ending}" for ending in suffixes(self.classes)] or super().output_columns(name)

    def apply(self, rows: Chunk, name: str, folds: Ints | None = None) -> Outputs:
        if folds is None:
            return super().apply(rows, name)
        return self.effects.array[folds, :, self.codes(rows.column(name))].T


def _schema_order(column: Column) -> Sequence[Label]:
    """The labels that the schema lists. A set has no order, and was stored sorted as text."""
    lists = [column.categories or (), *(rule.values for rule in column.rules if rule.name == "isin")]
    listed = next(filter(None, lists), ())
    labels = [label_of(value) for value in typed(listed, column.dtype)]
    return in_order(labels) if not column.ordered and labels == sorted(labels, key=str) else labels
