"""scalegate as scikit-learn transformers. `fit` and `Fitted` do all the work."""

import itertools
import warnings
from copy import copy
from typing import Any, Self

import numpy as np
import pandas as pd

from scalegate.config.load import ConfigLike, load_config
from scalegate.config.models import Config, Split, lookup
from scalegate.core.wording import quoted
from scalegate.engine.engine import Engine
from scalegate.errors import InvalidValue, needs_extra
from scalegate.fitted import Fitted, fit
from scalegate.jobs.arrays import to_frame
from scalegate.jobs.outputs import as_pandas, library_of

with needs_extra("sklearn", "scikit-learn support"):
    from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
    from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d, validate_data

# Fitting and scaling look for infinities themselves.
NUMBERS = {"dtype": np.float64, "ensure_all_finite": False}
NOT_CROSS_FITTED = (
    "FrozenGate does not cross-fit, so if these are the version's training rows, their target encoding has seen their "
    'own targets. Train the model on fitted.xy(data, "train"), and then put it after FrozenGate in the pipeline'
)


class GateScaler(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Fence, scale and encode columns in a `Pipeline`. It learns from every row given to `fit`, and never drops one.

    `method`, `fill` and `indicator` stand for those keys under `scaling`, `action` and `k` for those under `outliers`,
    and `encode` for `encode.method`. Each that is None follows `config`, which is a path, a dict or a `Config`.
    After `fit`, `fitted_` is the `Fitted`, which a `Store` can save.

    >>> GateScaler("minmax").fit_transform([[1], [3], [5]]).ravel().tolist()
    [0.0, 0.5, 1.0]
    >>> GateScaler(encode="onehot").fit([[1, "a"], [3, "b"]]).get_feature_names_out().tolist()
    ['x0', 'x1_a', 'x1_b']
    """

    def __init__(
        self,
        method: str | None = None,
        *,
        action: str | None = None,
        k: float | None = None,
        fill: str | float | None = None,
        indicator: bool | None = None,
        encode: str | None = None,
        config: ConfigLike = None,
    ) -> None:
        self.method = method
        self.action = action
        self.k = k
        self.fill = fill
        self.indicator = indicator
        self.encode = encode
        self.config = config

    def fit(self, X: Any, y: Any = None) -> Self:
        """Columns without names are called x0, x1 and so on. Only target encoding looks at `y`."""
        config = self._config()
        if config.encode.methods or config.encode.parts or config.encode.columns or isinstance(X, pd.DataFrame):
            frame = self._frame(X, reset=True)
        else:
            frame = to_frame(validate_data(self, X, **NUMBERS), Engine(config.engine)).set_axis(self._names, axis=1)
        if not config.encode.methods and config.schema_ is None:  # in an array they would be numbers
            frame = frame.astype(dict.fromkeys(frame.select_dtypes(["bool", "boolean"]), float))
        frame, config = _with_target(frame, y, config)
        self.fitted_ = fit(frame, _blind_to_names(config, frame))
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """Target encoding is cross-fitted here, so this differs from `fit(X, y).transform(X)`."""
        return self.fit(X, y)._transform(X, cross_fit=True)

    def transform(self, X: Any) -> Any:
        """An array of floats; or a DataFrame, if nothing is encoded and some columns hold text or times."""
        check_is_fitted(self)
        return self._transform(X, cross_fit=False)

    def inverse_transform(self, X: Any) -> Any:
        check_is_fitted(self)
        if self.fitted_.artifact.encoders:
            return self.fitted_.inverse(X, list(self.get_feature_names_out()))
        if isinstance(X, pd.DataFrame) and hasattr(self, "feature_names_in_"):
            validate_data(self, X, reset=False, skip_check_array=True)
        return self.fitted_.inverse(X if _is_mixed(X) else check_array(X, **NUMBERS), self._names)

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        """With encoders, the outputs are all numbers: a column of text or times is encoded or left out."""
        names = super().get_feature_names_out(input_features)
        artifact = self.fitted_.artifact
        if not artifact.encoders:
            return names
        outputs = []
        for own, name in zip(self._names, names, strict=True):
            encoder, column = artifact.encoders.get(own), artifact.schema_.columns.get(own)
            is_kept = own != artifact.settings.encode.target and (encoder is None or own in artifact.parameters)
            if is_kept and column and (column.is_number or column.dtype == "bool"):
                outputs.append(name)
            outputs += encoder.output_columns(name) if encoder else []
        return np.array(outputs, object)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "fitted_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _transform(self, X: Any, cross_fit: bool) -> Any:
        if self.fitted_.artifact.encoders:
            encoded = self.fitted_.scale(self._frame(X, reset=False), cross_fit=cross_fit)
            return encoded[self.get_feature_names_out()].to_numpy(float, na_value=np.nan)
        rows = validate_data(self, X, reset=False, skip_check_array=_is_mixed(X), **NUMBERS)
        return self.fitted_.scale(rows, self._names)

    def _frame(self, X: Any, reset: bool) -> pd.DataFrame:
        """Each column with a type of its own."""
        is_frame = isinstance(X, pd.DataFrame) or library_of(X) is not None
        kind = object if isinstance(X, list) else None  # or numpy would make text of the numbers too
        rows = validate_data(self, X, reset=reset, skip_check_array=is_frame, dtype=kind, ensure_all_finite=False)
        frame = as_pandas(rows) if is_frame else pd.DataFrame(rows).infer_objects()
        return frame.set_axis(self._names, axis="columns")

    @property
    def _names(self) -> list[str]:
        return list(getattr(self, "feature_names_in_", [f"x{index}" for index in range(self.n_features_in_)]))

    def _config(self) -> Config:
        """The caller has done the splitting, so no row is held out. The split still shapes target encoding's folds."""
        config = load_config(self.config)
        arguments: dict[str, dict[str, Any]] = {
            "scaling": {"method": self.method, "fill": self.fill, "indicator": self.indicator},
            "outliers": {"action": self.action, "k": self.k},
            "encode": {"method": self.encode},
        }
        given = {
            section: getattr(config, section).model_dump(exclude_unset=True)
            | {key: value for key, value in keys.items() if value is not None}
            for section, keys in arguments.items()
        }
        checked = load_config(given)
        has_folds = "target" in checked.encode.methods and config.split.by not in ("column", "random")
        split = config.split.model_copy(update={"test": 0, "validation": 0}) if has_folds else Split(by="none")
        return config.model_copy(
            update={section: getattr(checked, section) for section in arguments}
            | {"split": split, "passthrough": (*config.passthrough, *filter(None, [config.split.column]))}
        )


class FrozenGate(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """A version as the first step of a `Pipeline`: raw rows in, its features out. Fitting changes nothing.

    It holds the version itself, so a saved model needs no store, config or schema, and no promotion can reach it.
    It takes what `Fitted.transform` takes, or an array of the version's `inputs`.

    >>> gate = FrozenGate(fit(pd.DataFrame({"x": [1, 3, 5]}), {"split": {"by": "none"}}))
    >>> gate.transform({"x": 3}).to_dict("list")
    {'x': [0.0]}
    """

    def __init__(self, fitted: Fitted, *, validate: bool = True, dtype: str = "float64") -> None:
        self.fitted = fitted.self_contained()
        self.validate = validate
        self.dtype = dtype

    def fit(self, X: Any = None, y: Any = None) -> Self:
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        if self.fitted.artifact.lineage.folds:
            warnings.warn(NOT_CROSS_FITTED, stacklevel=2)
        return self.transform(X)

    def transform(self, X: Any) -> Any:
        """A DataFrame of the features, with a row for each row given."""
        if isinstance(X, np.ndarray):
            if X.shape[1:] != (len(self.fitted.inputs),):
                raise InvalidValue(f"data: its shape is {X.shape}. Pass rows of {quoted(self.fitted.inputs)}.")
            X = pd.DataFrame(X, columns=self.fitted.inputs).infer_objects()
        return self.fitted.transform(X, validate=self.validate, dtype=self.dtype)

    def inverse_transform(self, X: Any) -> Any:
        return self.fitted.inverse(X)

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        return np.array(self.fitted.features, object)

    def __sklearn_clone__(self) -> Self:
        return copy(self)

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags


def _with_target(frame: pd.DataFrame, y: Any, config: Config) -> tuple[pd.DataFrame, Config]:
    """With `y` as the target's column, if it is needed."""
    name = config.encode.target
    if "target" in config.encode.methods and y is not None:
        name = name or next(each for each in ("y" + "_" * count for count in itertools.count()) if each not in frame)
        frame = frame.assign(**{name: pd.Series(column_or_1d(y)).infer_objects().array})
    elif "target" in config.encode.methods and name not in frame:
        raise InvalidValue("GateScaler: target encoding requires y to be passed, but the target y is None.")
    elif name and name not in frame:  # the config was written for the whole table
        frame = frame.assign(**{name: None})
    return frame, config.model_copy(update={"encode": config.encode.model_copy(update={"target": name})})


def _blind_to_names(config: Config, frame: pd.DataFrame) -> Config:
    """An array has no names to tell a key by, so every number is a measurement unless the config says otherwise."""
    encoded = (name for name in config.encode.columns if config.encode.of(name).method != "none")
    numbers = frame.select_dtypes("number")
    labels = (name for name in (*encoded, *config.drift.segments) if name in numbers)
    roles = {name: "label" for name in labels if lookup(config.roles, name) is None} | config.roles
    return config.model_copy(update={"roles": roles | {"*": roles.get("*", "measurement")}})


def _is_mixed(X: Any) -> bool:
    return isinstance(X, pd.DataFrame) and not all(map(pd.api.types.is_numeric_dtype, X.dtypes))
