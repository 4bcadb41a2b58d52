"""docs/reference.md has every public name, member, argument, command and option, and none that is gone."""

import ast
import inspect
import json
import re
from pathlib import Path

import pytest

import scalegate
import scalegate.compare
import scalegate.sklearn
import scalegate_flows
from scalegate.cli import app
from scalegate.core.verdict import Figures, Rows
from scalegate.store.decisions import Decision
from scalegate.store.history import Entry, History
from scalegate.store.versions import Promotion
from scalegate.tools.init import Draft
from scalegate.version.artifact import Lineage
from scalegate.version.diff import Change, Features, Movement, Relabelling

ROOT = Path(__file__).parents[1]
MODULES = (scalegate, scalegate.sklearn, scalegate.compare, scalegate_flows)
RETURNED = (Rows, Figures, Promotion, Lineage, History, Entry, Decision, Draft)
RETURNED += (Change, Movement, Features, Relabelling)
"""Classes that users are handed, and never import."""
INTERNAL = {
    "scalegate.Config": "is_input is_scaled require_columns required_batches required_train settings",
    "scalegate.Feed": "is_in_reach",
    "scalegate.Fitted": "artifact effective",
    "scalegate.Report": "adding levels memory readings worst_first",
    "scalegate.Rescaled": "sentence",
    "scalegate.Status": "sections",
    "scalegate.Store": "decisions first_time location",
    "scalegate.Sweep": "batches is_known name_of outlet process rescale silent_since tidy to_reprocess withdraw "
    "agenda work_through",
    "Figures": "shares",
    "History": "latest_time store",
    "Lineage": "copies_in cuts folds left_out schema_file",
}
"""Members that only the package's other modules use. A new member goes here, or in the reference."""
COMMANDS = [name for name in app if not name.startswith("-")]


def _sections():
    parts = re.split(r"(?m)^#+ `?(.*?)`?\n", (ROOT / "docs/reference.md").read_text())
    return dict(zip(parts[1::2], parts[2::2], strict=True))


def _exports(module):
    if module is scalegate:
        return dir(module)
    own = [name for name, value in vars(module).items() if getattr(value, "__module__", None) == module.__name__]
    return getattr(module, "__all__", [name for name in own if not name.startswith("_")])


SECTIONS = _sections()
EXPORTS = {f"{module.__name__}.{name}": getattr(module, name) for module in MODULES for name in _exports(module)}
CLASSES = {name: each for name, each in EXPORTS.items() if inspect.isclass(each) and name != "scalegate_flows.Saved"}
CLASSES |= {each.__name__: each for each in RETURNED}


def listed(heading):
    """What the first column of a section's tables has in code type."""
    cells = re.findall(r"(?m)^\| (.*?) \|", SECTIONS.get(heading, ""))
    return {entry for cell in cells for entry in re.findall(r"`(.*?)`", cell)}


def written(name, value):
    """As the reference writes it: a function with its arguments and their defaults, and anything else by name."""
    function = inspect.unwrap(getattr(value, "fn", getattr(value, "__func__", value)))
    if not inspect.isfunction(function):
        return name
    parameters = [each for each in inspect.signature(function).parameters.values() if each.name not in ("self", "cls")]
    signature = inspect.Signature([each.replace(annotation=each.empty) for each in parameters])
    return name + str(signature).replace("'", '"')


def members(cls):
    """Methods, properties, fields and attributes that the project's own source gives a class, and its constructor."""
    found = {}
    for base in reversed([each for each in cls.__mro__ if each.__module__.startswith("scalegate")]):
        [definition] = ast.parse(inspect.getsource(base)).body
        for node in ast.walk(definition):
            if (
                isinstance(node, ast.Attribute)
                and isinstance(node.ctx, ast.Store)
                and ast.unparse(node.value) == "self"
            ):
                found[node.attr] = node.attr
        for node in definition.body:
            if isinstance(node, ast.AnnAssign):
                found[node.target.id] = node.target.id
            elif isinstance(node, ast.FunctionDef):
                name = cls.__name__ if node.name == "__init__" else node.name
                found[name] = written(name, vars(base)[node.name])
    return {name: text for name, text in found.items() if not name.startswith("_")}


@pytest.mark.parametrize("module", MODULES, ids=lambda module: module.__name__)
def test_every_function_is_there_with_its_arguments(module):
    names = [name for name in _exports(module) if f"{module.__name__}.{name}" not in CLASSES]
    assert listed(module.__name__) == {written(name, getattr(module, name)) for name in names}


def test_every_class_and_command_is_there_and_no_other():
    headings = re.findall(r"(?m)^#+ `(.*)`$", (ROOT / "docs/reference.md").read_text())
    documented = {*headings, *listed("Errors")} - {module.__name__ for module in MODULES}
    assert documented == {*CLASSES, *(f"scalegate {command}" for command in COMMANDS)}


@pytest.mark.parametrize("name", CLASSES)
def test_every_member_is_there_with_its_arguments(name):
    found, internal = members(CLASSES[name]), set(INTERNAL.get(name, "").split())
    assert internal <= set(found)
    assert listed(name) == {text for member, text in found.items() if member not in internal}


@pytest.mark.parametrize("command", COMMANDS)
def test_every_argument_and_option_of_a_command_is_there(command):
    heading, arguments = f"scalegate {command}", app[command].assemble_argument_collection()
    words = []
    for argument in arguments:
        word = argument.name + ("..." if argument.field_info.kind is inspect.Parameter.VAR_POSITIONAL else "")
        words.append(word if argument.required else f"[{word}]")
    assert SECTIONS[heading].split("`")[1] == " ".join([heading, *words])

    options = {argument.name for argument in arguments if argument.name.startswith("--")}
    shared, own = ({entry.split()[0] for entry in listed(each)} for each in ("Commands", heading))
    assert own == options - shared


def test_every_key_of_the_config_is_in_the_manual():
    schema = json.loads((ROOT / "config.schema.json").read_text())
    keys = {key for section in (schema, *schema["$defs"].values()) for key in section.get("properties", ())}
    manual = "\n".join(page.read_text() for page in (ROOT / "docs").glob("*.md"))
    code = " ".join(re.findall(r"(?s)```yaml.*?```|`[^`\n]+`", manual))
    assert keys - set(re.findall(r"\w+", code)) == set()
