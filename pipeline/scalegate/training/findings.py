"""What a fit tells its user about the data and about what it learned."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

import numpy as np

from scalegate.config.models import Settings, matches
from scalegate.core.finding import Finding, Kind, Severity
from scalegate.core.verdict import Figures
from scalegate.core.wording import counted, listed, percent
from scalegate.drift.baseline.model import Baseline
from scalegate.drift.baseline.numbers import Numbers
from scalegate.drift.judge import FEW_ROWS, Judge
from scalegate.steps.fences import MANY_DROPPED
from scalegate.steps.parameters import Parameters
from scalegate.summaries.profile import Profile
from scalegate.summaries.sample import some_of
from scalegate.summaries.stats import finite
from scalegate.training.odd_values import odd_values
from scalegate.training.split import Splitter

SCREENED_VALUES = 10_000
FAR_OFF = 0.25  # a held-out share that exceeds the one asked for by this much is worth a warning


def about_rows(
    training: Profile, held_out: Profile, baseline: Baseline, settings: Settings, splitter: Splitter
) -> tuple[list[Finding], dict[str, Figures]]:
    """Freak training values, and how the held-out rows already differ, with their figures."""
    judge = Judge(baseline, settings.drift)
    odd = {finding.column: finding for finding in _odd_values(training, baseline, settings)}
    findings = [*odd.values(), *(finding for finding in judge.freaks(training) if finding.column not in odd)]
    share, asked = held_out.rows / (held_out.rows + training.rows), settings.split.test + settings.split.validation
    if splitter.by in ("time", "group") and share > asked + FAR_OFF and training.rows + held_out.rows >= FEW_ROWS:
        message = (
            f"{percent(share)} of the rows were held out, not {percent(asked)}, since so many share one "
            f"{splitter.column}. Choose another split.by"
        )
        findings.append(Kind.SPLIT.warn(message))
    if held_out.rows:
        differences, figures = judge.held_out(held_out)
        return findings + [finding for finding in differences if finding.column != splitter.column], figures
    if splitter.by != "none" and settings.split.test:
        message = f"no row could be held out: the split puts all {counted(training.rows, 'row')} on one side"
        findings.append(Kind.SPLIT.info(message))
    return findings, {}


def _odd_values(training: Profile, baseline: Baseline, settings: Settings) -> Iterator[Finding]:
    for name, watched in baseline.columns.items():
        if isinstance(watched.reference, Numbers) and not matches(settings.drift.ignore, name):
            ordered = np.sort(some_of(finite(training.sample.rows.numbers(name)), SCREENED_VALUES))
            if finding := odd_values(name, ordered):
                yield finding


def about_outliers(dropped: int, training_rows: int) -> Iterator[Finding]:
    if dropped:
        message = (
            f"{counted(dropped, 'training row')} ({percent(dropped / training_rows)}) had outliers, and "
            "so were left out of the scalers and of the train partition. Held-out rows are flagged and kept"
        )
        severity: Severity = "warn" if dropped > max(MANY_DROPPED * training_rows, 4) else "info"
        yield Kind.QUARANTINE.finding(severity, message, rows=dropped)


def about_parameters(parameters: Mapping[str, Parameters]) -> Iterator[Finding]:
    """One finding for each kind of special case, naming its columns."""
    cases: dict[tuple[Kind, str], list[str]] = defaultdict(list)
    for name, learned in parameters.items():
        if learned.fences.ends is None and learned.fences.action != "none":
            cases[Kind.NO_FENCES, "the IQR is zero, so there are no usable fences and nothing is flagged"].append(name)
        if learned.scaler.note:
            cases[Kind.CONSTANT if learned.stats.is_constant else Kind.FALLBACK, learned.scaler.note].append(name)
    for (kind, text), names in cases.items():
        column = names[0] if len(names) == 1 else None
        yield kind.info(f"{listed(names)}: {text}", column)
