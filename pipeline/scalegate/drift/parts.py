"""A batch that holds only some of the segments, such as one store's file. It is unlike the pool by nature."""

import numpy as np

from scalegate.core.finding import Kind
from scalegate.core.wording import percent
from scalegate.drift.baseline.model import Baseline
from scalegate.drift.cause import Cause, Signal
from scalegate.drift.detect.column import Compared
from scalegate.drift.detect.comparison import LabelComparison, NumberComparison
from scalegate.drift.detect.coverage import Coverage
from scalegate.drift.judge import Assessment
from scalegate.summaries.profile import Profile

OUTSIDE = 0.05  # of the values
ITS_OWN_ROWS = 2  # a label's file may have so many times the rows that it had in a training period


def holds_for_a_part(cause: Cause, column: Compared) -> bool:
    """Whether a cause would be one in any choice of rows like training's."""
    if "limit" in cause.details or cause.kind == Kind.EXTREME:
        return True
    if not isinstance(values := column.values, NumberComparison):
        return cause.is_sure
    return cause.is_sure and bool(np.mean(~values.reference.covers(values.values)) > OUTSIDE)


def one_segment(assessment: Assessment, baseline: Baseline, profile: Profile, coverage: Coverage) -> Signal | None:
    """Advice, if a column has one known label throughout and the batch has only about that label's rows."""
    for name, cause in assessment.causes.items():
        if cause.kind != Kind.STUCK or not (values := assessment.columns[name].values):
            continue
        share = float(values.reference.cells.shares[values.counts.argmax()])
        kind = Kind.STUCK
        if (calendar := baseline.calendar) and calendar.volume and coverage.periods:
            rows = profile.rows / max(coverage.periods, 1) / calendar.rows
            if rows > min(ITS_OWN_ROWS * share, (1 + share) / 2):
                continue
            kind = Kind.ONE_SEGMENT
        elif not isinstance(values, LabelComparison):
            continue
        fact = f"has one value in every row, which had {percent(share)} of the training rows"
        advice = f"If each batch is one {name}'s, set drift.segments to [{name}] and refit. If not, check the source"
        return Signal(Cause(kind, fact, True, cause.details, advice=advice), name)
    return None
