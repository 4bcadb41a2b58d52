"""Short ways to fit a few columns and read the result."""

import warnings

import pandas as pd

import scalegate


def fit(columns, scaling="standard", **config):
    """Every row trains, unless a split is given."""
    scaling = {"method": scaling} if isinstance(scaling, str) else scaling
    return scalegate.fit(pd.DataFrame(columns), {"split": {"by": "none"}, "scaling": scaling} | config)


def apply(fitted, columns):
    """The batch path's result, whether or not these values have drifted."""
    with warnings.catch_warnings(action="ignore", category=scalegate.DriftWarning):
        return fitted.apply(pd.DataFrame(columns))


def scaled(values, scaling="standard", batch=None, **config):
    """One column, fitted and applied."""
    return apply(fit({"x": values}, scaling, **config), {"x": values if batch is None else batch}).data.x.to_numpy()
