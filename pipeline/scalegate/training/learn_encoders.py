"""Choosing the columns to encode, and learning their encoders from passes over the training rows."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from scalegate.config.models import Role, Settings
from scalegate.core.chunk import Chunk
from scalegate.core.finding import Finding, Kind
from scalegate.core.schema import Schema
from scalegate.core.wording import listed
from scalegate.errors import ConfigError
from scalegate.steps.indicator import Indicator
from scalegate.steps.label_encoders import Frequency, OneHot, Ordinal
from scalegate.steps.labels import Label, count_labels
from scalegate.steps.parameters import Parameters, StoredEncoder
from scalegate.steps.time_parts import TimeParts
from scalegate.summaries.profile import TrainingProfile
from scalegate.training.learn_steps import dropped_rows
from scalegate.training.split import Splitter, Training, TrainingScanner
from scalegate.training.target_effects import Outcome, learn_effects

MOST_LABELS = 50_000
MOST_CLASSES = 50
FEW_LABELS, NEARLY_ALL = 20, 0.9  # beyond a few labels, a column in which nearly all differ is free text


@dataclass(frozen=True)
class _Counts:
    """`labels` is None when there are too many."""

    labels: Counter[Label] | None

    def __add__(self, other: _Counts) -> _Counts:
        if self.labels is None or other.labels is None:
            return _Counts(None)
        self.labels.update(other.labels)
        return _Counts(self.labels if len(self.labels) <= MOST_LABELS else None)


@dataclass(frozen=True)
class EncoderLearner:
    """`scanner` gives passes over the named columns of the profile's rows, with their text whole."""

    scanner: Callable[[Sequence[str]], TrainingScanner]
    splitter: Splitter
    profile: TrainingProfile
    schema: Schema
    settings: Settings
    roles: Mapping[str, Role]
    parameters: Mapping[str, Parameters]

    def learn(self) -> tuple[dict[str, StoredEncoder], list[Finding]]:
        self._require_suited()
        encode = self.settings.encode
        asked = [name for name in self.roles if name in encode.columns or self.settings.is_input(name)]
        labelled = [name for name in asked if self.roles[name] == "label" and encode.of(name).method != "none"]
        encoders, free_text = self._of_labels(labelled)
        for name in [*asked, *filter(None, [self.settings.time])]:
            if self.schema.columns[name].is_time and (rule := encode.of(name)).parts:
                encoders[name] = TimeParts(parts=tuple(dict.fromkeys(rule.parts)), cyclic=rule.cyclic)
        encoders |= dict(self._indicators())
        return encoders, list(self._findings(encoders, free_text))

    def _of_labels(self, names: Sequence[str]) -> tuple[dict[str, StoredEncoder], list[str]]:
        encode, encoders = self.settings.encode, dict[str, StoredEncoder]()
        counted = self._count(names)
        counts = {name: labels for name, labels in counted.items() if self._is_usable(name, labels) and labels}
        by_target = {}
        for name, labels in counts.items():
            match (rule := encode.of(name)).method:
                case "onehot":
                    encoders[name] = OneHot.learn(labels, rule)
                case "ordinal":
                    encoders[name] = Ordinal.learn(labels, self.schema.columns[name])
                case "frequency":
                    encoders[name] = Frequency.learn(labels)
                case "target":
                    by_target[name] = labels
        if by_target:
            outcome = self._outcome()
            scan = self._scanner([*by_target, outcome.name])
            encoders |= learn_effects(scan, self.splitter, outcome, by_target, encode)
        placed = {
            name: encoder.model_copy(update={"keeps_column": not self.settings.is_input(name)})
            for name, encoder in encoders.items()
        }
        return placed, [name for name in names if name not in counts]

    def _count(self, names: Sequence[str]) -> dict[str, Counter[Label] | None]:
        counted = self._scanner(names)(partial(_count, names)) if names else {}
        return {name: counts.labels for name, counts in counted.items()}

    def _is_usable(self, name: str, labels: Counter[Label] | None) -> bool:
        if name not in self.settings.encode.columns:
            return labels is not None and len(labels) <= max(NEARLY_ALL * (labels.total() - labels[None]), FEW_LABELS)
        if labels is None:
            raise ConfigError(
                f'encode.columns: "{name}" has over {MOST_LABELS:,} labels. Group them first, or take it out.'
            )
        return True

    def _outcome(self) -> Outcome:
        name = self.settings.encode.target
        if name is None:
            raise ConfigError('encode: target encoding needs a target. Name its column in "encode.target".')
        if name not in self.roles or not self.profile.present(name):
            raise ConfigError(f'encode.target: "{name}" has no training value. Choose another column or method.')
        if self.schema.columns[name].is_number and self.roles[name] != "label":
            return Outcome.of_numbers(name, self.profile.extents[name])
        classes = self._count([name])[name] if self.roles[name] == "label" else None
        if classes is None or not 0 < len(classes.keys() - {None}) <= MOST_CLASSES:
            raise ConfigError(
                f'encode.target: "{name}" holds neither numbers nor up to {MOST_CLASSES} classes. '
                "Declare it a number in the schema, or choose another method."
            )
        return Outcome.of_classes(name, classes)

    def _indicators(self) -> Iterator[tuple[str, Indicator]]:
        """As in scikit-learn, a column that was complete gets none, unless it is named outright."""
        scaling = self.settings.scaling
        for name, learned in self.parameters.items():
            fences = learned.fences.ends if learned.fences.action == "null" else None
            has_gaps = self.profile.present(name) < self.profile.rows or (
                fences is not None and learned.stats.count < self.profile.rows
            )
            is_named = name in scaling.columns and scaling.columns[name].indicator
            if is_named or (has_gaps and scaling.of(name).indicator):
                yield name, Indicator(fences=fences)

    def _scanner(self, names: Sequence[str]) -> TrainingScanner:
        """Like the scalers, encoders learn nothing from a row that is quarantined for an outlier."""
        fences = {name: learned.fences for name, learned in self.parameters.items() if learned.fences.drops_rows}
        scan, types = self.scanner([*names, *fences]), self.schema.types(names)
        return lambda summarise: scan(
            lambda rows: summarise(Training(rows.with_nulls(types).where(~dropped_rows(fences, rows))))
        )

    def _require_suited(self) -> None:
        """A column that is named outright must be encoded as asked. A pattern stands for the columns that it suits."""
        encode = self.settings.encode
        for name, own in encode.columns.items():
            column, rule = self.schema.columns.get(name), encode.of(name)
            if column is None or not (own.parts or rule.method != "none"):
                continue
            role = self.roles.get(name)
            if name == encode.target:
                fact, step = "is the target", "Take it out, since it must not be a feature"
            elif own.parts and not column.is_time:
                fact, step = "holds no dates", "Set read.date_format, or give it a date type in the schema"
            elif column.is_time and not rule.parts:
                fact, step = "holds dates", f"Give it parts, as in {name}: [month, weekday]"
            elif role is None:
                fact, step = "is empty, or holds no labels", "Declare its type in the schema, or take it out"
            elif role != "label" and not column.is_time:
                fact = f"has the role {role}" + (", whose values are never stored" if role == "identifier" else "")
                step = f"If its values are labels, add roles: {{{name}: label}}"
            else:
                continue
            raise ConfigError(f'encode.columns: "{name}" {fact}. {step}.')

    def _findings(self, encoders: Mapping[str, StoredEncoder], free_text: Sequence[str]) -> Iterator[Finding]:
        if free_text:
            message = (
                f"not encoded, since there are too many labels or nearly all differ: {listed(free_text)}. "
                "Name a column under encode.columns to encode it anyway"
            )
            yield Kind.NOT_ENCODED.info(message, columns=list(free_text))
        if pooled := [name for name, each in encoders.items() if isinstance(each, OneHot) and each.pools]:
            message = f"rare labels share a column in {listed(pooled)}, as min_frequency and max_categories ask"
            yield Kind.POOLED.info(message, columns=pooled)


def _count(names: Sequence[str], rows: Chunk) -> dict[str, _Counts]:
    return {name: _Counts(Counter()) + _Counts(count_labels(rows.column(name))) for name in names}
