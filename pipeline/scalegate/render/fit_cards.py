"""The cards of a fit: each column before and after scaling, what each encoder makes, and the segments."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from scalegate.core.verdict import Verdict
from scalegate.core.wording import counted, listed, number, percent
from scalegate.drift.baseline.numbers import Numbers
from scalegate.drift.cause import segment_name
from scalegate.render import charts, grids
from scalegate.render.cards import NEW_LABELS_BECOME, Card, Chart, Said
from scalegate.steps.encoder import Encoder
from scalegate.steps.label_encoders import Frequency, LabelEncoder, Target
from scalegate.version.artifact import Artifact

QUANTILES = (np.arange(4000) + 0.5) / 4000
BARS = 10


def scaled(artifact: Artifact, report: Verdict, most: int) -> list[Card]:
    return list(islice(_before_and_after(artifact, report), most))


def encoded(artifact: Artifact, report: Verdict, most: int) -> list[Card]:
    return [_of_encoder(name, artifact.encoders[name], report) for name in report.worst_first(artifact.encoders)[:most]]


def segments(artifact: Artifact) -> list[Card]:
    if not (forecaster := artifact.forecaster) or not forecaster.segments:
        return []
    names = [segment_name(forecaster.named(segment)) for segment in forecaster.segments]
    shares = dict(zip(names, forecaster.shares, strict=True))
    chart = _largest("segments", shares, "share of the training rows", "segment", is_share=True)
    note = "Each is judged by its own level, weekdays and number of rows."
    return [Card(", ".join(forecaster.segment_columns), [chart], badge=counted(len(names), "segment"), note=note)]


def _before_and_after(artifact: Artifact, report: Verdict) -> Iterator[Card]:
    """A version stores quantiles of the training values, and those can be scaled like any others."""
    for name in report.worst_first(artifact.parameters):
        learned = artifact.parameters[name]
        watched = artifact.baseline.columns.get(name)
        if not watched or not isinstance(watched.reference, Numbers):
            continue
        before = watched.reference.quantiles(QUANTILES)
        after = learned.chain.apply(before[~learned.fences.outside(before)] if learned.fences.drops_rows else before)
        drawn = [Chart("Before", charts.spread(name, before, learned.fences.ends, scaled=False))]
        if len(after := after[np.isfinite(after)]):
            drawn.append(Chart("After", charts.spread(name, after, None, scaled=True)))
        facts = {
            "center": number(learned.scaler.center),
            "scale": number(learned.scaler.scale),
            "fences": grids.span(learned.fences.ends),
            "missing": percent(watched.missing / artifact.baseline.rows),
        }
        yield _card(name, report, drawn, facts, learned.scaler.method)


def _of_encoder(name: str, encoder: Encoder, report: Verdict) -> Card:
    method, outputs = str(dict(encoder)["method"]), encoder.output_columns(name)
    facts, drawn = {f"makes {counted(len(outputs), 'column')}": listed(outputs)}, []
    if isinstance(encoder, LabelEncoder):
        labels = ["(missing)" if label is None else str(label) for label in encoder.labels]
        facts[counted(len(labels), "label")] = listed(labels)
        if labels and isinstance(encoder, Frequency | Target):
            axis = "share of the training rows" if method == "frequency" else "effect on the target, in deviations"
            if isinstance(encoder, Target) and encoder.classes:
                axis = f"effect on class {encoder.classes[0]}, in deviations"
            values = dict(zip(labels, encoder.table[0].tolist(), strict=False))
            drawn.append(_largest(name, values, axis, "label", is_share=method == "frequency"))
    return _card(name, report, drawn, facts, grids.ENCODINGS[method], NEW_LABELS_BECOME.get(method, ""))


def _largest(title: str, values: dict[str, float], axis: str, noun: str, is_share: bool) -> Chart:
    shown = {name: values[name] for name in sorted(values, key=lambda name: -abs(values[name]))[:BARS]}
    caption = f"The {BARS} largest of {counted(len(values), noun)}" if len(values) > BARS else f"Each {noun}"
    return Chart(caption, charts.bars(f"{title}: {axis}", axis, shown, is_share))


def _card(name: str, report: Verdict, drawn: list[Chart], facts: dict[str, str], badge: str, note: str = "") -> Card:
    problems = report.problems_of(name)
    tone = problems[0].severity if problems else "none"
    return Card(name, drawn, list(map(Said, problems)), facts, badge, tone, note)
