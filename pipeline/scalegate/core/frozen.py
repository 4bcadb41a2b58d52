"""The base of every value that is read from, or written to, a document."""

from typing import Any

from pydantic import BaseModel, ConfigDict


class Frozen(BaseModel):
    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        defer_build=True,
        hide_input_in_errors=True,
        serialize_by_alias=True,
    )

    def __eq__(self, other: object) -> bool:
        """By the fields alone: pydantic would also compare the arrays that cached properties hold."""
        names = type(self).model_fields
        return type(other) is type(self) and all(getattr(self, name) == getattr(other, name) for name in names)

    def __getstate__(self) -> dict[Any, Any]:
        """Without what cached properties hold, some of which cannot be pickled."""
        return super().__getstate__() | {"__dict__": {name: getattr(self, name) for name in type(self).model_fields}}

    def __hash__(self) -> int:
        return hash(tuple(getattr(self, name) for name in type(self).model_fields))
