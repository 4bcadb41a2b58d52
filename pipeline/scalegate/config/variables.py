"""Environment variables in a config: `${NAME}`, `${NAME:-default}` and `${NAME-default}`, as in a shell."""

import os
import re

from scalegate.errors import ConfigError

# A default may itself hold variables, one level deep.
VARIABLE = re.compile(r"\$\{(?P<name>\w+)(?:(?P<operator>:?-)(?P<default>(?:[^{}\n]|\{[^{}\n]*\})*))?\}")
ANY_FORM = re.compile(rf"{VARIABLE.pattern}|\$\{{")
BRACED = re.compile(r"\$\{(?:[^{}\n]|\{[^{}\n]*\})*\}")
# These could end a YAML value, so inside a variable they cross the parser as private-use characters.
YAML_SYNTAX = "{}[],:#?"
STAND_INS = "\ue000\ue001\ue002\ue003\ue004\ue005\ue006\ue007"


def masked(yaml_text: str) -> str:
    """YAML in which each variable is plain text to the parser. `expand` undoes this."""
    return BRACED.sub(lambda match: match[0].translate(str.maketrans(YAML_SYNTAX, STAND_INS)), yaml_text)


def expand(text: str, where: str, required: bool = True) -> str:
    """Unless `required`, a variable that has no value stays as it is, for `require_variables` to find.

    >>> expand("${NO_SUCH_VARIABLE:-s3://bucket}/store", "store")
    's3://bucket/store'
    """

    def value_of(match: re.Match[str]) -> str:
        if match["name"] is None:
            # The text is not shown, since it may hold a password.
            raise ConfigError(
                f'{where}: a "${{" starts no variable that scalegate reads. '
                "Write ${NAME}, ${NAME:-default} or ${NAME-default}."
            )
        value = os.environ.get(match["name"])
        if match["operator"] and (value is None or (value == "" and match["operator"] == ":-")):
            return expand(match["default"], where, required)
        if value is not None:
            return value
        if required:
            require_variables(match[0], where)
        return match[0]

    if f"${STAND_INS[0]}" in text:
        text = text.translate(str.maketrans(STAND_INS, YAML_SYNTAX))
    return ANY_FORM.sub(value_of, text)


def require_variables(text: str, where: str) -> None:
    """Refuse text in which a variable is left."""
    if match := VARIABLE.search(text):
        if match["operator"] or match["name"] in os.environ:
            raise ConfigError(f"{where}: variables are read only in a config. Give the value itself.")
        raise ConfigError(f"{where}: the environment variable {match['name']} is not set. Export it and run again.")
