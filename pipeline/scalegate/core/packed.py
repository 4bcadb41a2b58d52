"""An array of numbers inside a JSON document, where lists would be too large and too slow."""

from __future__ import annotations

import zlib
from base64 import b64decode, b64encode
from functools import cached_property
from typing import Literal

import numpy as np

from scalegate.core.chunk import Floats
from scalegate.core.frozen import Frozen

Precision = Literal["<f2", "<f4", "<f8"]


class Packed(Frozen):
    """Little-endian floats in row-major order, deflated and then in Base64.

    >>> Packed.of(np.array([[1, np.nan]])).array.tolist()
    [[1.0, nan]]
    """

    dtype: Precision
    shape: tuple[int, ...]
    data: str

    @classmethod
    def of(cls, array: Floats, dtype: Precision = "<f2") -> Packed:
        # NaN has many bit patterns, and one result should be written in one way.
        content = np.where(np.isnan(array), np.nan, array).astype(dtype).tobytes()
        return cls(dtype=dtype, shape=array.shape, data=b64encode(zlib.compress(content, 1)).decode())

    @cached_property
    def array(self) -> Floats:
        values = np.frombuffer(zlib.decompress(b64decode(self.data)), self.dtype).reshape(self.shape)
        return values if self.dtype == "<f8" else values.astype(np.float32)
