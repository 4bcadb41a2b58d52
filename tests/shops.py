"""A chain of shops, day by day, and the replay of its batches."""

import numpy as np
import pandas as pd

import scalegate

START = pd.Timestamp("2024-01-01")  # a Monday
TRAINED = 140


def shop_day(day, stores=1, rows=80, sunday=1.0, seed=0):
    """Stores differ several-fold in their amounts. Each day has its own mood, which all stores share."""
    rng = np.random.default_rng([seed, day])
    store = np.repeat(np.arange(stores), rng.poisson(rows * (sunday if day % 7 == 6 else 1), stores))
    miles = rng.gamma(6, 2, len(store))
    return pd.DataFrame(
        {
            "at": START + pd.Timedelta(days=day) + pd.to_timedelta(rng.integers(0, 86_400, len(store)), "s"),
            "store": [f"{each:02}" for each in store],
            "order": [f"OR{each}" for each in rng.integers(10**6, 10**7, len(store))],
            "amount": (1.5 ** (store % 8) * rng.normal(50 + rng.normal(0, 1.5), 10, len(store))).round(2),
            "miles": miles.round(1),
            "minutes": (3 * miles + rng.normal(0, 2, len(store))).round(1),
            "paid_by": rng.choice(["card", "cash", "app"], len(store), p=[0.6, 0.3, 0.1]),
        }
    )


def fit(make=shop_day, days=TRAINED, **drift):
    table = pd.concat(map(make, range(days)), ignore_index=True)
    return scalegate.fit(table, {"time": "at", "split": {"by": "none"}, "drift": {"period": "day", **drift}})


def replay(fitted, batches, past=()):
    """The reports on these batches alone."""
    reports = list(past)
    for batch in batches:
        reports.append(fitted.check(batch, reports))
    return reports[len(past) :]


def alerts(reports):
    """Each as the batch's index, the column and the kind."""
    return [(index, each.column, each.kind) for index, report in enumerate(reports) for each in report.alerts]


def ends(reports):
    return [
        (index, each.column) for index, report in enumerate(reports) for each in report.findings if each.kind == "ended"
    ]


def changed(batch, column, change, store=None):
    rows = np.ones(len(batch), bool) if store is None else batch.store == store
    return batch.assign(**{column: batch[column].mask(rows, change(batch[column]))})
