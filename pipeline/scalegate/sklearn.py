"""scalegate as a scikit-learn transformer. `fit` and `Fitted` do all the work."""

from typing import Any, Self

import numpy as np
import pandas as pd

from scalegate.config.load import ConfigLike, load_config
from scalegate.config.models import Config, Split
from scalegate.engine.engine import Engine
from scalegate.errors import needs_extra
from scalegate.fitted import fit
from scalegate.jobs.arrays import to_frame

with needs_extra("sklearn", "scikit-learn support"):
    from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
    from sklearn.utils.validation import check_array, check_is_fitted, validate_data

# Fitting and scaling look for infinities themselves.
NUMBERS = {"dtype": np.float64, "ensure_all_finite": False}


class GateScaler(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Fence and scale columns in a `Pipeline`. It learns from every row given to `fit`, and never drops one.

    `method` and `fill` stand for those keys under `scaling`, and `action` and `k` for those under
    `outliers`. Each that is None follows `config`, which is a path, a dict or a `Config`. After `fit`,
    `fitted_` is the `Fitted`, which a `Store` can save.

    >>> GateScaler("minmax").fit_transform([[1], [3], [5]]).ravel().tolist()
    [0.0, 0.5, 1.0]
    """

    def __init__(
        self,
        method: str | None = None,
        *,
        action: str | None = None,
        k: float | None = None,
        fill: str | float | None = None,
        config: ConfigLike = None,
    ) -> None:
        self.method = method
        self.action = action
        self.k = k
        self.fill = fill
        self.config = config

    def fit(self, X: Any, y: Any = None) -> Self:
        """Columns without names are called x0, x1 and so on."""
        config = self._config()
        rows = validate_data(self, X, skip_check_array=isinstance(X, pd.DataFrame), **NUMBERS)
        frame = rows if isinstance(rows, pd.DataFrame) else to_frame(rows, Engine(config.engine))
        self.fitted_ = fit(frame.set_axis(self._names, axis="columns"), config)
        return self

    def transform(self, X: Any) -> Any:
        """An array of floats; or a DataFrame, if some columns hold text or times."""
        check_is_fitted(self)
        rows = validate_data(self, X, reset=False, skip_check_array=_is_mixed(X), **NUMBERS)
        return self.fitted_.scale(rows, self._names)

    def inverse_transform(self, X: Any) -> Any:
        check_is_fitted(self)
        if isinstance(X, pd.DataFrame) and hasattr(self, "feature_names_in_"):
            validate_data(self, X, reset=False, skip_check_array=True)
        return self.fitted_.inverse(X if _is_mixed(X) else check_array(X, **NUMBERS), self._names)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "fitted_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    @property
    def _names(self) -> list[str]:
        return list(getattr(self, "feature_names_in_", [f"x{index}" for index in range(self.n_features_in_)]))

    def _config(self) -> Config:
        """The caller has done the splitting, so no row is held out."""
        config = load_config(self.config)
        sections = {"scaling": ("method", "fill"), "outliers": ("action", "k")}
        given = {
            section: getattr(config, section).model_dump(exclude_unset=True)
            | {key: getattr(self, key) for key in keys if getattr(self, key) is not None}
            for section, keys in sections.items()
        }
        checked = load_config(given)
        return config.model_copy(
            update={section: getattr(checked, section) for section in sections}
            | {"split": Split(by="none"), "passthrough": (*config.passthrough, *filter(None, [config.split.column]))}
        )


def _is_mixed(X: Any) -> bool:
    return isinstance(X, pd.DataFrame) and not all(map(pd.api.types.is_numeric_dtype, X.dtypes))
