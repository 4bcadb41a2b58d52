"""The pages, in a real browser."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import servers
import shops
import yaml
from fitting import fit
from pipelines import day, drop, pipeline, swept
from playwright.sync_api import sync_playwright

import scalegate
from scalegate.render import html
from scalegate.store.history import trimmed
from scalegate.tools.backtest import backtest

OFFLINE = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
FLAWS = """() => {
    const all = selector => [...document.querySelectorAll(selector)], folded = all("details:not([open])");
    folded.forEach(each => each.open = true);
    const wide = all("html, .table").filter(each => each.scrollWidth > each.clientWidth);
    folded.forEach(each => each.open = false);
    const lost = all("a").filter(each => !document.getElementById(each.getAttribute("href").slice(1)));
    return [...wide, ...lost].map(each => each.outerHTML.slice(0, 80));
}"""
ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def show():
    """Open some HTML at a phone's width. It must fit when unfolded, link to itself alone, and ask for nothing."""
    with sync_playwright() as playwright:
        path = servers.program("chromium", "chromium-browser", "google-chrome")
        browser = playwright.chromium.launch(executable_path=path, args=OFFLINE)
        page, noise = browser.new_page(viewport={"width": 360, "height": 700}, offline=True, has_touch=True), []
        page.on("request", lambda request: noise.append(request.url))
        page.on("console", lambda message: noise.append(message.text))

        def opened(text):
            page.goto("about:blank")
            page.set_content(text)
            assert not noise
            assert page.evaluate(FLAWS) == []
            return page

        yield opened
        browser.close()


def table(columns, rows=300, seed=0):
    return pd.DataFrame(np.random.default_rng(seed).normal(50, 5, (rows, columns))).add_prefix("c")


def headings(page):
    return page.locator("h3 > :first-child").all_text_contents()


def test_the_verdict_comes_first_and_then_the_worst_column_with_its_fences(show):
    report = fit(table(3)).check(table(3, seed=1).assign(c2=lambda t: t.c2 + 20))
    page = show(report.to_html())
    assert page.inner_text("main").startswith("Passed with warnings")
    assert headings(page)[0] == "c2"
    assert report.problems[0].message in page.locator("article").first.inner_text()
    assert page.locator("article").first.locator("svg [style*=dasharray]").count() == 2


def test_a_fit_shows_each_column_before_and_after(show):
    page = show(fit({"x": np.linspace(1000, 2000, 300)}, {"method": "minmax", "range": [-4, 4]}).to_html())
    before, after = (chart.locator("text").all_text_contents() for chart in page.locator("svg").all())
    assert ("1,500" in before, "-4" in after, "1,500" in after) == (True, True, False)


def test_names_and_labels_stay_text_everywhere(show, awkward):
    fitted, report = awkward
    pages = [fitted.to_html(), html.batch_page([report] * 2), html.history_page("<i>t</i>", [report] * 2)]
    for text in (*pages, report._repr_html_(), fitted._repr_html_()):
        page = show(text)
        assert not page.locator("img, script, i, b, u").count()
        assert "<img src=x>" in page.text_content("body")
    assert "$\\frac$ \u6771\u4eac" in show(report.to_html()).locator("svg text").all_text_contents()


def test_a_notebook_summary_styles_nothing_outside_itself(show, awkward):
    style = "element => getComputedStyle(element).font + getComputedStyle(element).margin"
    outside = "<!doctype html><h1 id=own class=warn>A notebook</h1>"
    before = show(outside).locator("#own").evaluate(style)
    assert show(outside + awkward[1]._repr_html_()).locator("#own").evaluate(style) == before


def test_a_table_of_784_columns_draws_the_worst_and_lists_them_all(show):
    text = fit(table(784, 60)).check(table(784, 60, seed=1).assign(c700=0.0)).to_html()
    page = show(text)
    assert len(text.encode()) < 1_000_000
    assert (headings(page)[0], page.locator("article").count(), page.locator("tbody tr").count()) == ("c700", 30, 784)


def test_a_long_history_of_20_columns_stays_under_a_megabyte_and_keeps_its_one_alarm(show):
    fitted = fit(table(20, 2000))
    usual = [fitted.check(table(20, 100 + seed, seed)).model_copy(update={"findings": ()}) for seed in range(1, 8)]
    odd = fitted.check(table(20).assign(c7=lambda t: t.c7 * 100))
    text = html.history_page("A long while", [*usual * 100, odd, *usual * 100])
    page = show(text)
    assert len(text.encode()) < 1_000_000
    assert (page.inner_text("h1"), headings(page)[0]) == ("1 of 1,401 batches warned or failed", "c7")
    assert page.locator("article").first.locator("use[style*=d1242f]").count() == 2
    assert page.locator("article").first.locator("[style*=dcefe2]").count() >= 1


def test_pages_cope_with_nothing_to_draw_and_with_extreme_values(show, tmp_path):
    columns = {"same": [7.0] * 40, "huge": np.linspace(-1e299, 1e299, 40), "tiny": np.arange(40) * 1e-300}
    fitted, store = fit(columns), scalegate.Store(tmp_path / "store")
    (tmp_path / "empty.csv").touch()
    batches = [pd.DataFrame(columns), pd.DataFrame(columns).assign(tiny=np.nan), tmp_path / "empty.csv"]
    reports = [fitted.check(batch) for batch in batches]
    assert show(html.batch_page(reports)).locator("h1").first.inner_text() == "Rejected"
    assert set(headings(show(html.history_page("", reports)))) == {*columns, "The rows"}
    assert show(html.history_page("", [])).inner_text("h1") == "No batch has been processed yet"
    assert show(store.load(store.save(fitted)).to_html()).locator("svg").count() == 6


def on_first_screen(locator):
    box = locator.bounding_box()
    return 0 <= box["y"] < 700 - box["height"]


def episodes(page):
    return [" ".join(text.split()) for text in page.locator(".findings .lead").all_text_contents()]


@pytest.fixture(scope="module")
def chain():
    """Store 01 sends cents for a day, and store 02 then gets dearer. A new way to pay is expected."""

    def day(number):
        return shops.shop_day(number, stores=4, rows=40)

    drift = {"period": "day", "segments": ["store"], "accept": [{"column": "paid_by", "reason": "vouchers"}]}
    encode = {"method": "onehot", "columns": {"store": "frequency", "at": ["weekday"]}}
    config = {"time": "at", "split": {"by": "none"}, "drift": drift, "encode": encode}
    fitted = scalegate.fit(pd.concat(map(day, range(42)), ignore_index=True), config)
    days = list(map(day, range(42, 50)))
    days[2] = shops.changed(days[2], "amount", lambda amount: amount * 100, "01")
    days[5:] = [shops.changed(each, "amount", lambda amount: (amount + 70).round(2), "02") for each in days[5:]]
    days[7] = shops.changed(days[7], "paid_by", lambda way: way.mask(way.index % 3 == 0, "voucher"))
    return fitted, shops.replay(fitted, days)


def test_a_rejected_batch_accepts_nothing_and_links_its_guilty_store_to_a_chart(show, chain):
    page = show(chain[1][2].to_html())
    assert (page.inner_text("h1"), "accepted" in page.inner_text("header")) == ("Rejected", False)
    assert episodes(page) == ["fail amount in store 01 change of unit, new"]
    link = page.get_by_role("link", name="amount in store 01")
    assert on_first_screen(link)
    card = page.locator(link.get_attribute("href"))
    assert {"store 00", "store 01", "amount"} <= set(card.locator("svg text").all_text_contents())


def test_a_batch_tells_what_is_ongoing_accepted_ended_and_encoded(show, chain):
    assert episodes(show(chain[1][3].to_html())) == ["ended amount in store 01"]
    page = show(chain[1][7].to_html())
    assert episodes(page) == ["warn amount in store 02 shifted values, ongoing since 2024-02-17", "accepted paid_by"]
    assert "one-hot" in page.locator("article", has_text="vouchers").inner_text()


def test_a_failed_strict_check_never_says_passed(show, chain):
    page = show(html.batch_page(chain[1][6:], strict=True))
    assert set(page.locator("h1").all_inner_texts()) == {"Failed the strict check"}
    assert not page.locator("header.warn, header :text('accepted')").count()


def test_a_fit_shows_its_encoders_and_segments(show, chain):
    text = show(chain[0].to_html()).inner_text("main")
    assert all(words in text for words in ("paid_by_cash", "at_weekday", "frequency", "4 segments"))
    assert "paid_by_cash" in show(chain[0]._repr_html_()).inner_text("body")


def test_a_history_lists_open_episodes_first_and_a_tap_names_a_points_batch(show, chain):
    page = show(html.history_page("shops", [trimmed(report, figures=True) for report in chain[1]]))
    assert episodes(page) == [
        "ongoing amount in store 02 shifted values",
        "accepted paid_by new labels",
        "ended amount in store 01 change of unit",
    ]
    assert on_first_screen(page.get_by_role("link", name="amount in store 02"))
    assert "Ended by 2024-02-15. In 2024-02-14: in store 01" in page.locator("article").first.inner_text()
    chart = page.locator("figure", has_text="In store 01, the typical value")
    chart.scroll_into_view_if_needed()
    dot = chart.locator("use[style*=d1242f]").bounding_box()
    told = "spans => spans.filter(each => getComputedStyle(each, '::after').display == 'block')[0].dataset.words"
    step = chart.locator(".taps span").first.bounding_box()["width"]
    for offset, words in [(step, r"2024-02-15: [\d.]+"), (0, r"2024-02-14: [\d,]+, rejected")]:
        page.touchscreen.tap(dot["x"] + dot["width"] / 2 + offset, dot["y"] + dot["height"])
        assert re.fullmatch(words, chart.locator(".taps span").evaluate_all(told))


def test_the_examples_backtest_names_and_draws_the_test_that_fired(show):
    result = backtest(ROOT / "examples/weather/train.csv", ROOT / "config.yaml")
    card = show(html.history_page("weather", result.reports)).locator("article").first
    assert "wind_speed has 10% of its values above 31.07, against 0.89% in training" in card.inner_text()
    chart = card.locator("figure", has_text="The share of its values above 31.07")
    dot, band = (chart.locator(mark).first.bounding_box() for mark in ("use[style*=d1242f]", "[style*=dcefe2]"))
    assert dot["y"] + dot["height"] < band["y"]
    assert card.locator("use[style*=d1242f]").count() == 1
    assert {"share", "batch"} <= set(chart.locator("svg text").all_text_contents())


def test_a_history_of_format_1_has_episodes_too(show):
    clean, faulty = (
        entry.report for entry in scalegate.Store(ROOT / "tests/fixtures/format1/artifacts").history.scan()
    )
    page = show(html.history_page("old", [faulty, faulty, clean]))
    assert episodes(page) == ["ended standard broken rule", "ended power change of unit"]


def test_a_history_agrees_with_the_status_after_a_late_release_and_an_acceptance(show, cli):
    Path("config.yaml").write_text(yaml.safe_dump(config := pipeline()))
    drop(a=day(0), b=day(1).eval("amount = amount * 100"), c=day(2), d=day(3).assign(paid_by="cash"))
    swept(config)
    cli("release", "b.csv")
    cli("accept", "paid_by", "--reason", "the card reader is gone")
    cli("history", "--html", "history.html")
    assert scalegate.Feed(config).status().ok
    page = show(Path("history.html").read_text())
    assert [each.split()[:2] for each in episodes(page)] == [["accepted", "paid_by"], ["ended", "amount"]]


def test_a_rejected_batch_does_not_flatten_the_others(show, chain):
    page = show(html.history_page("shops", [trimmed(report, figures=True) for report in chain[1]]))
    assert page.get_by_text("off the scale").count()
