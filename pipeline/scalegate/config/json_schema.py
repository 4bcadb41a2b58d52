"""A JSON Schema of config.yaml as people write it, for editors."""

from functools import reduce
from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue

from scalegate.config.models import Config

VARIABLE = {"type": "string", "pattern": r"\$\{\w+(:?-.*)?\}"}
EXTENDS = {"type": "string", "description": "A config file whose keys apply unless this one replaces them."}


def json_schema() -> dict[str, Any]:
    schema = Config.model_json_schema(schema_generator=_AsWritten)
    schema["properties"] = {"extends": EXTENDS} | schema["properties"]
    for section in (schema, *schema["$defs"].values()):
        _allow_nulls(section)
    del schema["$defs"]["Query"]["required"]  # the rest of a query may be in the base
    return {"$schema": _AsWritten.schema_dialect} | schema | {"title": "scalegate config"}


def _allow_nulls(section: JsonSchemaValue) -> None:
    """A key with nothing after it goes back to its default, whatever the base says."""
    for key, rule in section.get("properties", {}).items():
        for option in rule.get("anyOf", [rule]):
            if isinstance(entry := option.get("additionalProperties"), dict):
                option["additionalProperties"] = _either(entry, {"type": "null"})
        section["properties"][key] = _either(rule, {"type": "null"})


class _AsWritten(GenerateJsonSchema):
    """pydantic describes the parsed values. This adds the other spellings that parsing accepts."""

    def generate_inner(self, schema: Any) -> JsonSchemaValue:
        parsed = super().generate_inner(schema)
        return _either(parsed, VARIABLE) if schema["type"] in ("int", "bool", "literal") else parsed

    def function_before_schema(self, schema: Any) -> JsonSchemaValue:
        """Ask the validator itself what it makes of a bare value, so that no shorthand is listed twice."""
        parsed = self.generate_inner(schema["schema"])
        expand = schema["function"]["function"]
        match expand("x"):
            case list():
                return _either(parsed, parsed["items"])
            case dict() as expanded:
                keys = dict.fromkeys([*expanded, *expand([])])
                return reduce(_either, (self.resolve_ref_schema(parsed)["properties"][key] for key in keys), parsed)
        return parsed if expand(None) is None else _either(parsed, {"type": "null"})

    def str_schema(self, schema: Any) -> JsonSchemaValue:
        text = super().str_schema(schema) | {"type": ["string", "number"]}
        return _either(text, VARIABLE) if "pattern" in text else text

    def float_schema(self, schema: Any) -> JsonSchemaValue:
        # YAML 1.1, which some editors follow, takes 1e-3 for text.
        text = {"type": "string", "pattern": VARIABLE["pattern"] + r"|^[-+]?[\d.]+[eE]"}
        return _either(super().float_schema(schema), text)

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def _either(schema: JsonSchemaValue, other: JsonSchemaValue) -> JsonSchemaValue:
    notes = {key: schema[key] for key in ("description", "default") if key in schema}
    options = schema.get("anyOf") or [{key: value for key, value in schema.items() if key not in notes}]
    return notes | {"anyOf": options if other in options else [*options, other]}
