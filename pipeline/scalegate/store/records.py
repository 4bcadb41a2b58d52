"""The small JSON files of a store, each written once."""

from typing import TypeVar

from pydantic import BaseModel, ValidationError

from scalegate.errors import StoreError
from scalegate.storage.location import Location

Record = TypeVar("Record", bound=BaseModel)


def read_record(location: Location, model: type[Record], remedy: str) -> Record:
    try:
        return model.model_validate_json(location.read())
    except ValidationError:
        raise StoreError(f"{location.name}: it is damaged. {remedy}") from None
