"""First choices of encoders and fills for a table, for `init --encode`."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from scalegate.config.models import Role, TimePart
from scalegate.core.periods import SECONDS, clock
from scalegate.core.schema import Schema
from scalegate.steps.labels import count_labels
from scalegate.summaries.profile import Profile
from scalegate.training.learn_encoders import MOST_CLASSES

MOST_ONE_HOT = 30
MIN_FREQUENCY = 5
FREE_TEXT = 0.5  # of the values are distinct
SPANS: dict[TimePart, float] = {
    "month": 12 * SECONDS["month"],
    "weekday": 2 * SECONDS["week"],
    "hour": 2 * SECONDS["day"],
}
"""How much time the rows must cover for a model to learn a part's whole cycle."""


def draft_encoding(
    profile: Profile, schema: Schema, roles: Mapping[str, Role], target: str | None
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The `encode` section without its columns, and those."""
    rows, columns = profile.sample.rows, dict[str, Any]()
    has_target = (
        target is not None
        and profile.present(target) > 0
        and (
            schema.columns[target].is_number
            or (roles.get(target) == "label" and len(count_labels(rows.column(target))) <= MOST_CLASSES)
        )
    )
    for name, role in roles.items():
        if name == target:
            continue
        if role == "label":
            counts = count_labels(rows.column(name))
            present = counts.total() - counts.pop(None, 0)
            if len(counts) > max(FREE_TEXT * present, MOST_ONE_HOT) or len(counts) + (present < len(rows)) < 2:
                columns[name] = "none"
            elif len(counts) > MOST_ONE_HOT:
                columns[name] = "target" if has_target else "frequency"
        elif schema.columns[name].is_time and (parts := _parts(profile, name)):
            columns[name] = parts
    section = {"method": "onehot", "target": target, "min_frequency": MIN_FREQUENCY, "cyclic": True}
    return {key: value for key, value in section.items() if value}, columns


def _parts(profile: Profile, name: str) -> list[TimePart]:
    """None for a column with gaps, since its parts would have them too."""
    if profile.present(name) < profile.rows:
        return []
    extent, seconds = profile.extents[name], clock(profile.sample.rows, name)
    assert seconds is not None
    steps = {"hour": seconds // SECONDS["hour"] % 24, "weekday": seconds // SECONDS["day"] % 7}
    is_monthly = len(np.unique(seconds)) <= (extent.max - extent.min) / SECONDS["month"] + 2
    fixed = {part for part, values in steps.items() if is_monthly or len(np.unique(values)) == 1}
    return [part for part, span in SPANS.items() if extent.max - extent.min >= 0.95 * span and part not in fixed]
