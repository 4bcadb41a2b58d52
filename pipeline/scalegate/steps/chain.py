"""Running steps. Chunks, arrays and single records all come through here."""

from collections.abc import Hashable, Iterator, Sequence
from itertools import zip_longest
from typing import Any

import numpy as np

from scalegate.core.chunk import Floats, Ints
from scalegate.steps.step import Step


class Chain:
    """The steps of some columns. Values have those columns on their last axis, or are all of one column.

    Columns with the same kind of step take it together, so a record costs a few array operations however wide it is.
    """

    def __init__(self, columns: Sequence[Sequence[Step | None]]) -> None:
        self._columns = columns
        self._runs = [run for stage in zip_longest(*columns) for run in _runs(stage)]
        self.keeps_infinity = all(step.keeps_infinity for _, step in self._runs)

    @np.errstate(all="ignore")
    def apply(self, values: Floats, out: Floats | None = None) -> Floats:
        """A value that cannot be scaled comes out infinite. The input is never changed."""
        if out is None:
            out = np.empty_like(values)
        for columns, step in self._runs:
            if columns is None:
                step.apply(values, out)
            else:
                if values is not out:
                    out[...] = values
                part = out[..., columns]
                step.apply(part, part)
                if not isinstance(columns, slice):  # which would have given a view
                    out[..., columns] = part
            values = out
        if values is not out:
            out[...] = values
        return out

    @np.errstate(all="ignore")
    def inverse(self, values: Floats) -> Floats:
        values = values.copy(order="K")
        for columns, step in reversed(self._runs):
            index = slice(None) if columns is None else columns
            values[..., index] = step.inverse(values[..., index])
        return values

    def output_columns(self, names: Sequence[str]) -> list[str]:
        """What `apply` gives, if it is given columns of these names."""
        outputs = []
        for name, steps in zip(names, self._columns, strict=True):
            current = [name]
            for step in filter(None, steps):
                current = [output for column in current for output in step.output_columns(column)]
            outputs += current
        return outputs


def _runs(stage: Sequence[Step | None]) -> Iterator[tuple[slice | Ints | None, Step]]:
    """Each set of columns whose steps can be stacked, with that stack. None is all the columns."""
    alike: dict[Hashable, dict[int, Step]] = {}
    for index, step in enumerate(stage):
        if step is not None:
            alike.setdefault(_kind(step), {})[index] = step
    for steps in alike.values():
        first, last, stack = min(steps), max(steps), _stacked(list(steps.values()))
        if len(steps) == len(stage):
            yield None, stack
        elif len(steps) == last + 1 - first:
            yield slice(first, last + 1), stack
        else:
            yield np.array(list(steps)), stack


def _kind(step: Step) -> Hashable:
    """All that a step's methods may branch on."""
    if not step.stacks:
        return step
    return type(step), *(_without_floats(value) for _, value in step if not isinstance(value, Step))


def _without_floats(value: Hashable) -> Hashable:
    if isinstance(value, tuple):
        return tuple(map(_without_floats, value))
    return float if isinstance(value, float) else value


def _stacked(steps: Sequence[Step]) -> Step:
    first = steps[0]
    if len(steps) == 1 or not first.stacks:
        return first
    fields = {name: _as_arrays([getattr(step, name) for step in steps]) for name in type(first).model_fields}
    return type(first).model_construct(**fields)


def _as_arrays(values: Sequence[Any]) -> Any:
    if isinstance(values[0], tuple):
        return tuple(map(_as_arrays, zip(*values, strict=True)))
    return np.array(values) if isinstance(values[0], float) else values[0]
