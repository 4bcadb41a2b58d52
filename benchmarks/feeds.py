"""Feeds to replay forward in time: public tables, the same tables cut in other ways, and simulated ones."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from drift import TIME, public_tables, table


@dataclass(frozen=True)
class Feed:
    """With `file_each`, each segment's rows of a period come as a batch of their own."""

    frame: pd.DataFrame
    period: str
    segment: str | None = None
    code: str | None = None
    file_each: bool = False


def public_feeds(folder: Path) -> dict[str, Feed]:
    tables = public_tables(folder)
    codes = pd.read_csv(folder / "nycflights13_flights.csv.gz", usecols=["tailnum"]).tailnum.astype(object)
    roads = pd.read_csv(folder / "Metro_Interstate_Traffic_Volume.csv.gz").query("date_time >= '2015-07'")
    roads = roads.drop_duplicates("date_time")
    return {
        "weather": Feed(tables["weather"].frame, "day", "origin"),
        "flights": Feed(tables["flights"].frame.assign(tailnum=codes), "day", "carrier", "tailnum"),
        "bikes": Feed(tables["bikes"].frame, "week"),
        "air": Feed(tables["air"].frame, "week"),
        "roads": Feed(table(roads, "temp clouds_all weather_main traffic_volume", roads.date_time).frame, "week"),
    }


def other_feeds(folder: Path) -> dict[str, Feed]:
    """Monthly, tiny and fast-growing ones, and segments that have a file each."""
    public = public_feeds(folder)
    seoul = pd.read_csv(folder / "SeoulBikeData.csv", encoding="cp1252")
    when = pd.to_datetime(seoul.Date, dayfirst=True) + pd.to_timedelta(seoul.Hour, "h")
    seoul = seoul.iloc[:, [1, 3, 4, 5, 6, 7, 8, 9]].set_axis("count temp humid wind visib dew sun rain".split(), axis=1)
    return {
        "air monthly": Feed(public["air"].frame, "month"),
        "roads monthly": Feed(public["roads"].frame, "month"),
        "bikes monthly": Feed(public["bikes"].frame, "month"),
        "bikes daily": Feed(public["bikes"].frame, "day"),
        "air daily": Feed(public["air"].frame, "day"),
        "seoul": Feed(table(seoul, " ".join(seoul), when).frame, "day"),
        "few flights": Feed(public["flights"].frame.sample(4000, random_state=0), "day", code="tailnum"),
        "by airport": Feed(public["flights"].frame, "day", "origin", "tailnum"),
        "airport files": Feed(public["weather"].frame, "day", "origin", file_each=True),
        "start-up": Feed(orders(stores=1, days=240, rows=30, growth=0.012), "day", code="order"),
        "shops": Feed(orders(stores=12, days=200, rows=60, growth=0.001), "day", "store", "order"),
        "shop totals": Feed(shop_totals(), "day", "store"),
    }


def orders(stores: int, days: int, rows: float, growth: float, seed: int = 0) -> pd.DataFrame:
    """Stores differ in size and in prices, Sundays are quiet, and both grow by a share each day."""
    rng = np.random.default_rng(seed)
    dates = pd.date_range("2023-01-02", periods=days)
    sizes, prices = rng.lognormal(0, 0.5, (2, stores))
    trade = rows * np.exp(growth * np.arange(days) + rng.normal(0, 0.08, days)) * np.where(dates.weekday == 6, 0.3, 1)
    day, store = np.divmod(np.repeat(np.arange(days * stores), rng.poisson(np.outer(trade, sizes)).ravel()), stores)
    items = 1.0 + rng.poisson(2, len(day))
    mood = rng.normal(0, 0.05, days)[day] + rng.normal(0, 0.03, (days, stores))[day, store]
    return pd.DataFrame(
        {
            "order": pd.Series(rng.integers(10**6, 10**7, len(day))).map("OR{}".format).astype(object),
            "store": pd.Series(store).map("s{:02}".format).astype(object),
            "items": items,
            "amount": (items * 12 * prices[store] * rng.lognormal(mood + growth * day, 0.3)).round(2),
            "minutes": rng.gamma(4, 5, len(day)).round(1),
            "paid_by": rng.choice(["card", "cash", "app"], len(day), p=[0.6, 0.25, 0.15]).astype(object),
            TIME: dates[day] + pd.to_timedelta(rng.integers(8 * 3600, 20 * 3600, len(day)), "s"),
        }
    )


def shop_totals() -> pd.DataFrame:
    """One row for each store and day."""
    sales = orders(stores=60, days=200, rows=60, growth=0.001, seed=1)
    by_day = sales.groupby(["store", sales[TIME].dt.normalize()])
    return by_day[["items", "amount"]].sum().round(2).join(by_day.minutes.mean().round(1)).reset_index()
