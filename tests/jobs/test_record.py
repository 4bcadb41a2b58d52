"""`apply_record` and `scale`: the batch path's numbers, from a record or an array."""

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


def test_the_schemas_rules_are_enforced_unless_told_otherwise(shop):
    with pytest.raises(InvalidValue, match='"size" is above the schema\'s maximum of 100'):
        shop.apply_record(RECORD | {"size": 101})
    lax = shop.apply_record(RECORD | {"size": 101, "colour": None, "sold": "not yet"}, validate=False)
    assert (lax["is_outlier"], lax["sold"]) == (True, "not yet")


def test_text_is_read_and_names_are_matched_as_in_a_batch(shop):
    assert shop.apply_record({"Size": " 2,5", "COUNT": "3", "colour": "red", "open": "yes"}) == shop.apply_record(
        RECORD
    )


def test_a_list_of_records_gives_a_list_and_names_the_bad_one(shop):
    assert shop.apply_record([RECORD, RECORD]) == [shop.apply_record(RECORD)] * 2
    assert shop.apply_record([]) == []
    with pytest.raises(InvalidValue, match=r'records\[1\]: "count" is missing'):
        shop.apply_record([RECORD, RECORD | {"count": None}])


@pytest.mark.parametrize(
    ("record", "message"),
    [
        ({"size": 1, "open": True}, 'lacks "colour", "count"'),
        (RECORD | {"size": "big"}, '"size" is not a number'),
        (RECORD | {"size": [1]}, '"size" is a list'),
        (RECORD | {"size": -np.inf}, '"size": -inf cannot be scaled'),
        (RECORD | {"size": -(10**400)}, '"size": -inf cannot be scaled'),
        (RECORD | {"count": 2.9}, '"count" is not a whole number'),
        (RECORD | {"count": None}, '"count" is missing'),
        (RECORD | {"count": 50}, '"count" is outside its fences'),
        (RECORD | {"colour": [4, 5]}, "Send a single value"),
        (RECORD | {"colour": None}, '"colour" is missing'),
        (RECORD | {"open": "ajar"}, "is not true or false"),
        (RECORD | {"is_outlier": False}, "may be scaled already"),
        ("size", "expected a dict"),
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
