"""pyproject.toml lists what the code imports, and nothing else."""

import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
# Each is part of a listed package's interface, and comes with it.
BROUGHT_BY = {"markupsafe": "jinja2", "pydantic-core": "pydantic", "cloudpickle": "dask", "distributed": "dask"}


def imported_modules():
    for path in [*ROOT.glob("pipeline/**/*.py"), *ROOT.glob("flows/**/*.py")]:
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield node.module.partition(".")[0]


def test_the_listed_packages_are_the_imported_ones():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = [line for extra, lines in project["optional-dependencies"].items() if extra != "dev" for line in lines]
    listed = {re.match(r"[\w-]+", line)[0] for line in [*project["dependencies"], *extras]}
    modules = set(imported_modules()) - {*sys.stdlib_module_names, "scalegate", "scalegate_flows"}
    providers = packages_distributions()
    packages = {providers[module][0].lower().replace("_", "-") for module in modules}
    assert {BROUGHT_BY.get(package, package) for package in packages} == listed
