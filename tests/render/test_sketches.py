"""The charts that need no plotting library."""

from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from fitting import fit

from scalegate.render import sketches
from scalegate.render.sketches import Band, Point


def shapes(sketch, tag):
    return ElementTree.fromstring(sketch.svg).findall(f".//{{*}}{tag}")


def texts(sketch):
    return [each.text for each in shapes(sketch, "text")]


def test_names_and_labels_stay_text(awkward):
    _, report = awkward
    drawn = {name: sketches.distribution(name, figures) for name, figures in report.columns.items()}
    assert "<script>1</script>" in texts(drawn["label"])
    assert texts(drawn["bell\x07\n]]>"])[0].startswith("bell\\x07\\n]]>")
    assert all(each.markdown.count("](") == 1 and "<" not in each.markdown for each in drawn.values())
    assert "1: <i>&\\udcff.csv" in texts(sketches.over_time("x", "median", [Point("<i>&\udcff.csv", 1, "pass")], None))


def test_a_wild_batch_is_named_with_its_value_and_does_not_flatten_the_others():
    values = {"a": 1000, "b": 1010, "c": 101_000, "d": None, "e": 1020}
    points = [Point(name, value, "fail" if name == "c" else "pass") for name, value in values.items()]
    sketch = sketches.over_time("x", "median", points, Band("training", 1005, 1015))
    first, second, last = (float(each.get("cy")) for each in shapes(sketch, "circle"))
    assert first - second == second - last > 20
    assert {"101,000, off the scale", "1: a \u00b7 3: c \u00b7 5: e", "4"} <= set(texts(sketch))


@pytest.mark.parametrize("values", [[7.0] * 40, np.linspace(-1e299, 1e299, 40), np.arange(40) * 1e-300], ids=range(3))
def test_constant_and_extreme_values_stay_on_the_paper(values):
    figures = fit({"x": values}).check(pd.DataFrame({"x": values})).columns["x"]
    points = [Point("a", value, "pass") for value in values[::10]]
    for sketch in (sketches.distribution("x", figures), sketches.over_time("x", "median", points, None)):
        assert all(0 <= float(each.get("x")) <= sketches.WIDTH for each in shapes(sketch, "text"))
        assert all(0 <= float(each.get("y")) <= sketch.height for each in shapes(sketch, "text"))


@pytest.mark.parametrize("size", [1, 5e8, -3e13, 1e-7])
def test_no_number_is_cut_off_or_runs_into_another(size):
    values = size * np.linspace(1, 2, 40)
    figures = fit({"x": values}, roles={"x": "measurement"}).check(pd.DataFrame({"x": values})).columns["x"]
    points = [Point("a", value, "pass") for value in values[::10]]
    for sketch in (sketches.distribution("x", figures), sketches.over_time("x", "median", points, None)):
        ends = {}
        for each in shapes(sketch, "text"):
            if (anchor := each.get("text-anchor")) != "start":
                width = 7 * len(each.text)
                start = float(each.get("x")) - (width if anchor == "end" else width / 2)
                assert start >= 0
                assert each.text == "batch" or start >= ends.get(each.get("y"), 0)
                ends[each.get("y")] = start + width
