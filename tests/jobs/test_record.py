"""`apply_record` and `scale`: the batch path's numbers without its checks."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pandera.pandas as pa
import pytest
from fitting import apply, fit
from numpy.testing import assert_array_equal

from scalegate.errors import InvalidValue

METHODS = ["standard", "minmax", "robust", "maxabs", "log1p", "power", "quantile", "none"]
RECORD = {"size": 2.5, "count": 3, "colour": "red", "open": True}


def table(seed):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.lognormal(seed / 4, 1, (200, len(METHODS))), columns=METHODS)
    return frame.mask(random.random(frame.shape) < 0.1).mask(random.random(frame.shape) < 0.05, 999)


@pytest.fixture(scope="module")
def shop():
    schema = pa.DataFrameSchema(
        {
            "size": pa.Column(float, pa.Check.le(100), nullable=True),
            "count": pa.Column(int),
            "colour": pa.Column(str),
            "open": pa.Column(bool),
            "extra": pa.Column(float, required=False),
            "sold": pa.Column(int),
        }
    )
    columns = {"size": [1.0, 2, 3], "count": [1, 3, 5], "colour": "red", "open": True, "extra": 1.0, "sold": 1}
    return fit(columns, "minmax", schema=schema, passthrough="sold", outliers={"columns": {"count": "quarantine"}})


@pytest.mark.parametrize(
    ("scaling", "config"),
    [
        ({}, {}),
        ({"fill": "median", "range": [-1, 1], "clip": True}, {"outliers": {"action": "null", "column_flags": True}}),
        ({"distribution": "normal"}, {"outliers": {"action": "clip", "bounds": [0.2, None]}}),
        ({}, {"read": {"na_values": [999, "?"]}}),
        ({}, {"schema": pa.DataFrameSchema({name: pa.Column("float32", default=0.1) for name in METHODS})}),
    ],
    ids=["plain", "nulled and filled", "clipped", "missing marks", "float32 with a default"],
)
def test_records_frames_and_arrays_get_the_batch_paths_bits(scaling, config):
    fitted, batch = fit(table(0), scaling | {"columns": {name: name for name in METHODS}}, **config), table(1)
    expected = apply(fitted, batch).data
    records = pd.DataFrame([fitted.apply_record(record) for record in batch.to_dict("records")])
    assert list(records) == list(expected)
    assert 0 < expected.is_outlier.sum() < len(batch)
    assert_array_equal(records.astype(float), expected.astype(float))
    assert_array_equal(fitted.scale(batch.to_numpy()), expected[METHODS])
    assert_array_equal(fitted.scale(batch), expected[METHODS])


def test_other_fields_pass_through_and_the_input_is_untouched(shop):
    record = RECORD | {"request": ["a", 1]}
    assert shop.apply_record(record) == record | {"size": 0.75, "count": 0.5, "is_outlier": False}
    assert record["size"] == 2.5


@pytest.mark.parametrize("value", [2, np.float32(2), np.int64(2), Decimal(2)])
def test_any_kind_of_number_will_do(shop, value):
    assert shop.apply_record(RECORD | {"size": value})["size"] == 0.5


@pytest.mark.parametrize("value", [None, np.nan, pd.NA])
def test_a_null_comes_back_as_none(shop, value):
    assert shop.apply_record(RECORD | {"size": value})["size"] is None


def test_the_schemas_rules_are_left_to_the_batch_path(shop):
    assert shop.apply_record(RECORD | {"size": 101})["is_outlier"] is True


@pytest.mark.parametrize(
    ("record", "message"),
    [
        ({"size": 1, "open": True}, 'lacks "colour", "count"'),
        (RECORD | {"size": "2.5"}, '"size" is a str'),
        (RECORD | {"size": True}, '"size" is a bool'),
        (RECORD | {"size": [1]}, '"size" is a list'),
        (RECORD | {"size": np.inf}, '"size": inf cannot be scaled'),
        (RECORD | {"size": 10**400}, '"size": inf cannot be scaled'),
        (RECORD | {"count": 2.9}, '"count" has a fraction'),
        (RECORD | {"count": None}, '"count" is null'),
        (RECORD | {"count": 50}, '"count" is outside its fences'),
        (RECORD | {"colour": [4, 5]}, "Send a str"),
        (RECORD | {"colour": None}, '"colour" is null'),
        (RECORD | {"open": "yes"}, "Send a bool"),
        (RECORD | {"is_outlier": False}, "may be scaled already"),
        ([RECORD], "expected a dict"),
    ],
)
def test_a_bad_record_is_refused(shop, record, message):
    with pytest.raises(InvalidValue, match=message):
        shop.apply_record(record)


def test_scale_keeps_every_row_the_index_and_the_other_columns(shop):
    frame = pd.DataFrame({"colour": ["a", "b"], "COUNT": [1, 401], "size": [3, None]}, index=[9, 9])
    scaled = shop.scale(frame)
    pd.testing.assert_frame_equal(scaled, frame.assign(COUNT=[0.0, 100], size=[1, np.nan]).iloc[:, ::-1])
    scaled.iloc[0, 2] = "changed"
    assert frame.colour.tolist() == ["a", "b"]
    assert shop.scale(frame[:0]).shape == (0, 3)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (np.ones((2, 2)), "Pass rows of 3 columns"),
        (np.ones(3), "Pass rows of 3 columns"),
        (pd.DataFrame({"size": [1]}), 'lacks "count"'),
        (pd.DataFrame({"size": ["big"], "count": [1]}), "Pass numbers"),
    ],
)
def test_scale_refuses_what_it_cannot_scale(shop, data, message):
    with pytest.raises(InvalidValue, match=message):
        shop.scale(data)
