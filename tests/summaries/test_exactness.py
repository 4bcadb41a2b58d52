"""Statistics equal an independent oracle, and are the same to the last bit in any chunking."""

from fractions import Fraction
from functools import reduce

import numpy as np
import pyarrow as pa
import pytest

from scalegate.core.chunk import Chunk
from scalegate.storage.spill import Spill
from scalegate.summaries import stats
from scalegate.summaries.extent import Extent
from scalegate.summaries.labels import MAX_LABELS, LabelCounts
from scalegate.summaries.merge import merge
from scalegate.summaries.moments import FixedPoint
from scalegate.summaries.sample import Sample, Size

SHAPES = {
    "normal": lambda rng, n: rng.normal(size=n),
    "large offset": lambda rng, n: 1e15 + rng.integers(0, 1000, n) / 8,
    "tiny": lambda rng, n: rng.normal(size=n) * 1e-300,
    "huge": lambda rng, n: rng.normal(size=n) * 1e290,
    "heavy tail": lambda rng, n: rng.standard_cauchy(n) ** 3,
    "heavy ties": lambda rng, n: rng.poisson(0.7, n).astype(float),
    "mostly zero": lambda rng, n: (rng.random(n) < 0.26) * rng.exponential(size=n),
    "sorted": lambda rng, n: np.sort(rng.lognormal(size=n)),
    "gaps": lambda rng, n: np.append(np.where(rng.random(n) < 0.6, np.nan, rng.normal(size=n)), 1),
}


def chunk_of(values, start=0):
    return Chunk({"x": pa.array(values)}, np.arange(start, start + len(values)))


def cut(values, rng):
    starts = np.unique(np.append(rng.integers(0, len(values), rng.integers(12)), 0))
    chunks = [chunk_of(part, start) for start, part in zip(starts, np.split(values, starts[1:]), strict=True)]
    return [chunks[index] for index in rng.permutation(len(chunks))]


def described(chunks, sample):
    def scan(summarise):
        return reduce(merge, map(summarise, chunks))

    known = scan(lambda chunk: {"x": Extent.of(chunk.numbers("x"))})
    return stats.describe(scan, stats.columns, chunk_of(sample), known, Spill)["x"]


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("count", [1, 2, 7, 3001])
def test_statistics_match_exact_arithmetic_in_any_chunking(shape, count):
    rng = np.random.default_rng(count)
    values = SHAPES[shape](rng, count)
    first, *others = (described(cut(values, rng), values[::7]) for _ in range(4))
    assert all(other == first for other in others)
    present = values[~np.isnan(values)]
    assert [first.min, first.q1, first.median, first.q3, first.max] == np.quantile(present, np.arange(5) / 4).tolist()
    mean = sum(map(Fraction, present)) / len(present)
    variance = sum((Fraction(value) - mean) ** 2 for value in present) / len(present)
    assert abs(Fraction(first.mean) - mean) <= abs(mean) / 10**15 + Fraction(first.std) / 10**15
    assert abs(Fraction(first.std) ** 2 - variance) <= variance / 10**13


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("misleading", [lambda v: v[:0], lambda v: np.sort(v)[:500], lambda v: np.sort(v)[::-1][:500]])
def test_quartiles_stay_exact_with_a_misleading_sample_and_little_room(monkeypatch, shape, misleading):
    monkeypatch.setattr(stats, "SPILLED_ROOM", 1000)
    monkeypatch.setattr("scalegate.storage.spill.HELD_VALUES", 100)
    rng = np.random.default_rng(1)
    values = SHAPES[shape](rng, 60_000)
    found = described(cut(values, rng), misleading(values))
    assert [found.q1, found.median, found.q3] == np.nanquantile(values, [0.25, 0.5, 0.75]).tolist()


def test_a_sample_is_the_same_in_any_chunking_and_about_its_size():
    rng, values = np.random.default_rng(0), np.arange(50_000.0)
    drawn = [
        reduce(
            merge, (Sample.of(chunk, ["x"], Size(1000, 5000), len(chunk), known) for chunk in cut(values, rng))
        ).rows.numbers("x")
        for known in (0, 0, 30_000, 50_000)
    ]
    assert all(np.array_equal(each, drawn[0]) for each in drawn)
    assert 900 < len(drawn[0]) < 1100
    assert drawn[0].mean() == pytest.approx(25_000, rel=0.06)


def test_labels_are_counted_until_they_are_too_many():
    few = LabelCounts.of(pa.array(["a", None, "b"])) + LabelCounts.of(pa.array(["a"]).dictionary_encode())
    assert (few.count, few.counts) == (3, {"a": 2, "b": 1})
    assert (few + LabelCounts.of(pa.array(map(str, range(MAX_LABELS))))).counts is None


def test_the_sums_themselves_are_the_same_in_any_chunking():
    values = np.random.default_rng(0).normal(size=5000) ** 9
    grid = FixedPoint.around(0.0, Extent.of(values))
    assert reduce(merge, map(grid.sums, np.array_split(values, 700))) == grid.sums(values)
