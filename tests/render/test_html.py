"""The pages, in a real browser."""

import numpy as np
import pandas as pd
import pytest
import servers
from fitting import fit
from playwright.sync_api import sync_playwright

import scalegate
from scalegate.render import html

OFFLINE = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture(scope="module")
def show():
    """Open some HTML at a phone's width. It must fit, log no error and ask for nothing."""
    with sync_playwright() as playwright:
        path = servers.program("chromium", "chromium-browser", "google-chrome")
        browser = playwright.chromium.launch(executable_path=path, args=OFFLINE)
        page, noise = browser.new_page(viewport={"width": 360, "height": 700}, offline=True), []
        page.on("request", lambda request: noise.append(request.url))
        page.on("console", lambda message: noise.append(message.text))

        def opened(text):
            page.goto("about:blank")
            page.set_content(text)
            assert not noise
            assert page.evaluate("document.documentElement.scrollWidth") <= 360
            return page

        yield opened
        browser.close()


def table(columns, rows=300, seed=0):
    return pd.DataFrame(np.random.default_rng(seed).normal(50, 5, (rows, columns))).add_prefix("c")


def headings(page):
    return page.locator("h3 > :first-child").all_inner_texts()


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
        assert not page.locator("img, script, i, b, u, a").count()
        assert "<img src=x>" in page.inner_text("body")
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
    assert show(html.history_page("", reports)).locator("article").count() == 3
    assert show(html.history_page("", [])).inner_text("h1") == "No batch has been processed yet"
    assert show(store.load(store.save(fitted)).to_html()).locator("svg").count() == 6
