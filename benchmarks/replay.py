"""Score drift detection as production meets it: forward in time, with a memory of earlier batches.

    python benchmarks/replay.py FOLDER [--seeds 0 1] [--other] [--feeds NAME ...]

FOLDER holds the tables that benchmarks/drift.py names, and from the UCI repository (CC BY 4.0) Metro Interstate
Traffic Volume (Hogue) and Seoul Bike Sharing Demand. `--other` replays the other feeds of benchmarks/feeds.py.

Each feed is fitted once, on its first half. The later periods are then judged in order, each with the reports on the
untouched ones before it. Each untouched batch has a broken twin from each family below. A pair is right when the
untouched batch alerts nobody and the twin alerts on the broken column (for `rows`, on anything).

  column    one column broken in every row, or in a large share: the faults of benchmarks/drift.py
  segment   the same faults, in the rows of one station, carrier or store (3% to 40% of the batch)
  subtle    one column rounded, capped, misaligned by a bad join, or wrong in a tenth of its rows
  rows      rows repeated, lost or filtered, a segment absent, or an earlier batch sent again
  text      a column of codes changes its format

`held` is the share of untouched batches that fail. `gross held` is the same for the twins that nobody would want
published: a hundredfold column, or one with -999 in it, in all rows or in one segment.
"""

import argparse
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from drift import PERIODS, TIME, twin
from feeds import Feed, other_feeds, public_feeds

import scalegate

MOST_BATCHES = 120
GROSS = ("times 100", "15% set to -999")
Twin = tuple[str, list[str], pd.DataFrame]


def changed(before: pd.Series, after: pd.Series) -> float:
    return float(((before != after) & ~(before.isna() & after.isna())).mean())


def a_segment(feed: Feed, batch: pd.DataFrame, rng: np.random.Generator) -> pd.Series | None:
    counts = batch[feed.segment].value_counts() if feed.segment else pd.Series()
    fitting = counts[(counts >= max(20, 0.03 * len(batch))) & (counts <= 0.4 * len(batch))]
    return batch[feed.segment] == fitting.index[rng.integers(len(fitting))] if len(fitting) else None


def in_one_segment(feed: Feed, batch: pd.DataFrame, train: pd.DataFrame, rng: np.random.Generator) -> Twin | None:
    if (rows := a_segment(feed, batch, rng)) is None:
        return None
    measured = [name for name in batch if name not in (feed.segment, feed.code)]
    kind, broken, part = twin(batch.loc[rows, measured], train, rng)
    return kind, broken, batch.assign(**{name: batch[name].mask(rows, part[name]) for name in broken})


def subtle(batch: pd.DataFrame, train: pd.DataFrame, rng: np.random.Generator) -> Twin | None:
    numeric = [name for name in batch if batch[name].dtype == "float64" and train[name].nunique() > 20]
    partnered = (train[numeric].corr("spearman").abs() - np.eye(len(numeric))).max() > 0.7
    for _ in range(50):
        name = numeric[rng.integers(len(numeric))]
        x, tenth, step = batch[name], rng.random(len(batch)) < 0.1, 10 ** np.floor(np.log10(train[name].std()))
        choices = {
            "rounded": (x / step).round() * step,
            "capped": x.clip(upper=x.quantile(0.7)),
            "tenth times 10": x.mask(tenth, x * 10),
            "tenth set to -1": x.mask(tenth, -1.0),
        }
        if partnered[name]:
            choices["misaligned"] = pd.Series(rng.permutation(x), x.index)
        kind = list(choices)[rng.integers(len(choices))]
        if changed(x, choices[kind]) >= (0.05 if "tenth" in kind else 0.2):
            return kind, [name], batch.assign(**{name: choices[kind]})
    return None


def in_rows(feed: Feed, batch: pd.DataFrame, before: pd.DataFrame | None, rng: np.random.Generator) -> Twin:
    numeric = [name for name in batch if batch[name].dtype == "float64" and batch[name].nunique() > 10]
    choices = {
        "a fifth repeated": pd.concat([batch, batch.sample(frac=0.2, random_state=rng)]),
        "sent twice": pd.concat([batch, batch]),
        "cut to a quarter": batch[: len(batch) // 4],
    }
    if numeric:
        x = batch[numeric[rng.integers(len(numeric))]]
        choices["lower half filtered out"] = batch[~(x < x.median())]
    if (rows := a_segment(feed, batch, rng)) is not None:
        choices["segment absent"] = batch[~rows]
    if before is not None:
        choices["earlier batch again"] = before
        choices["earlier batch, redated"] = before.assign(
            **{TIME: before[TIME] + (batch[TIME].min() - before[TIME].min())}
        )
    kind = list(choices)[rng.integers(len(choices))]
    return kind, [], choices[kind].reset_index(drop=True)


def in_codes(name: str, batch: pd.DataFrame, rng: np.random.Generator) -> Twin:
    x, half = batch[name], rng.random(len(batch)) < 0.5
    choices = {
        "letter case": x.str.swapcase(),
        "cut short": x.str[:3],
        "half prefixed": x.mask(half, "id-" + x),
        "half set to NULL": x.mask(half, "NULL"),
    }
    kind = list(choices)[rng.integers(len(choices))]
    return kind, [name], batch.assign(**{name: choices[kind].astype(object)})


def twins(
    feed: Feed, batch: pd.DataFrame, before: pd.DataFrame | None, train: pd.DataFrame, rng: np.random.Generator
) -> Iterator[tuple[str, Twin | None]]:
    kind, broken, part = twin(batch.drop(columns=feed.code or []), train, rng)
    yield "column", (kind, broken, batch.assign(**{name: part[name] for name in broken}))
    yield "segment", in_one_segment(feed, batch, train, rng)
    yield "subtle", subtle(batch, train, rng)
    yield "rows", in_rows(feed, batch, before, rng)
    yield "text", in_codes(feed.code, batch, rng) if feed.code else None


def replay(name: str, feed: Feed, seed: int, show_alerts: bool) -> Counter[str]:
    rng, rows = np.random.default_rng([seed, *name.encode()]), feed.frame.sort_values(TIME, kind="stable")
    periods = [each for _, each in rows.groupby(rows[TIME].dt.to_period(PERIODS[feed.period]))]
    cut = len(periods) // 2
    train, batches = pd.concat(periods[1:cut], ignore_index=True), periods[cut:-1]
    if feed.file_each:
        batches = [each for period in batches for _, each in period.groupby(feed.segment)]
    drift = {"period": feed.period, "segments": [feed.segment] if feed.segment else []}
    fitted = scalegate.fit(train, {"split": {"by": "none"}, "time": TIME, "drift": drift})
    past, before, tally = [], None, Counter[str]()
    for batch in (each.reset_index(drop=True) for each in batches[:MOST_BATCHES]):
        clean = fitted.check(batch, past)
        tally.update(batches=1, warned=bool(clean.problems), alerted=bool(clean.alerts), held=clean.fails())
        for finding in clean.alerts if show_alerts else ():
            print(f"  {batch[TIME].min():%Y-%m-%d} {finding.message}")
        for family, made in twins(feed, batch, before, train, rng):
            if made:
                kind, broken, faulty = made
                report = fitted.check(faulty, past)
                alerts = {finding.column for finding in report.alerts}
                caught = bool(alerts & set(broken) if broken else alerts)
                tally.update({"gross held twins": kind in GROSS, "gross held": kind in GROSS and report.fails()})
                tally.update({f"{family} twins": 1, family: caught and not clean.alerts})
        past, before = [*past, clean], batch
    return tally


def shares(tally: Counter[str]) -> str:
    """Untouched batches that warned, alerted and were held, then the pairs right in each family."""
    names = ("gross held", "column", "segment", "subtle", "rows", "text")
    untouched = [f"{key} {tally[key] / tally['batches']:.1%}" for key in ("warned", "alerted", "held")]
    pairs = [f"{each} {tally[each] / tally[f'{each} twins']:.3f}" for each in names if tally[f"{each} twins"]]
    return f"{tally['batches']:4} batches: " + ", ".join(untouched + pairs)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, nargs="*", default=[0, 1])
    parser.add_argument("--other", action="store_true")
    parser.add_argument("--feeds", nargs="*")
    parser.add_argument("--alerts", action="store_true", help="show the alerts on untouched batches")
    arguments = parser.parse_args()
    total: Counter[str] = Counter()
    for name, feed in (other_feeds if arguments.other else public_feeds)(arguments.folder).items():
        if not arguments.feeds or name in arguments.feeds:
            tally = sum((replay(name, feed, seed, arguments.alerts) for seed in arguments.seeds), Counter())
            print(f"{name:14}{shares(tally)}", flush=True)
            total.update(tally)
    print(f"{'all':14}{shares(total)}")
