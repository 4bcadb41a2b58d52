"""Summaries hold a digest of long text, and drift is judged as if they held the text."""

import zlib

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import scalegate
from scalegate.core.chunk import Chunk
from scalegate.core.schema import Column, Schema
from scalegate.summaries.labels import checksum
from scalegate.summaries.profile import Profiler
from scalegate.summaries.sample import Size

TEXTS = ["x" * 5000 + "a", "x" * 5000 + "b", None, "short", "é" * 64]


def profile(labels, size=1000):
    profiler = Profiler.of(Schema(columns={"s": Column(dtype="str")}), Size(size, size), 0)
    return profiler(Chunk({"s": labels}, np.arange(len(labels))), len(labels))


@pytest.mark.parametrize("encode", [pa.Array.dictionary_encode, lambda labels: labels])
def test_a_digest_keeps_equal_values_equal_and_their_checksums(encode):
    found = profile(encode(pa.array(TEXTS * 20)))
    held = found.sample.rows.column("s").to_pylist()
    assert (held, len(set(held)), held[2:5]) == (held[:5] * 20, 5, TEXTS[2:])
    assert found.labels["s"].counts == {label: 20 for label in held if label}
    assert max(map(len, found.labels["s"].counts)) == 64
    assert [checksum(label) for label in held[:5] if label] == [zlib.crc32(text.encode()) for text in TEXTS if text]


def test_a_sample_holds_no_labels_of_rows_that_it_left_out():
    sample = profile(pa.array(map(str, range(50_000))).dictionary_encode(), size=100).sample
    assert sample.rows.column("s").get_total_buffer_size() < 5000


def test_long_labels_are_watched_and_never_shown():
    rng = np.random.default_rng(0)
    links = np.array([f"https://example.com/{'path/' * 40}{number}" for number in range(6)])
    fitted = scalegate.fit(pd.DataFrame({"link": rng.choice(links[:4], 2000)}))
    assert fitted.check(pd.DataFrame({"link": rng.choice(links[:4], 300)})).status == "pass"
    (finding,) = fitted.check(pd.DataFrame({"link": rng.choice(links, 300)})).problems
    assert (finding.kind, finding.details["labels"]) == ("new_labels", [])


def test_long_prose_is_not_watched_although_it_recurs():
    rng = np.random.default_rng(0)
    notes = np.array([f"note {number} " + "and so on " * 20 for number in range(60)])
    fitted = scalegate.fit(pd.DataFrame({"note": rng.choice(notes[:30], 2000)}))
    assert fitted.check(pd.DataFrame({"note": rng.choice(notes[30:], 300)})).status == "pass"
