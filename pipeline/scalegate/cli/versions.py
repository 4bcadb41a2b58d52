"""The commands that look after the store and the config."""

import json as strict_json

import scalegate
from scalegate.cli.console import print_grid, print_json
from scalegate.cli.options import ConfigPath, Json, Version, load
from scalegate.core.wording import printable

EARLIER = "Earlier outputs keep the version that made them: see `scalegate history`, and `scalegate run --reprocess`."


def versions(*, json: Json = False, config: ConfigPath = None) -> None:
    """List the stored versions, and which is current."""
    store = scalegate.Store.from_config(load(config))
    current = store.current()
    lineages = {version: store.lineage(version) for version in store.versions()}
    if json:
        print_json(
            [
                {"version": name, "current": name == current} | own.model_dump(mode="json")
                for name, own in lineages.items()
            ]
        )
    elif not lineages:
        print("The store has no version yet. Run `scalegate fit`.")
    else:
        print_grid(
            [
                {
                    "version": name + " (current)" * (name == current),
                    "created": own.created,
                    "training rows": f"{own.rows['train']:,}",
                    "source": own.source,
                }
                for name, own in lineages.items()
            ]
        )


def show(version: Version = None, /, *, json: Json = False, config: ConfigPath = None) -> None:
    """Show a version's lineage and parameters."""
    from scalegate.render import grids
    from scalegate.training.roles import role_findings

    fitted = scalegate.Store.from_config(load(config)).load(version)
    artifact, lineage = fitted.artifact, fitted.artifact.lineage
    if json:
        print_json({"version": fitted.version} | strict_json.loads(artifact.to_json()))
        return
    calendar = artifact.baseline.calendar
    print(f"{fitted.version} of {artifact.settings.name}, fitted {lineage.created} on {lineage.source}")
    print(
        f"split by {lineage.split}: " + ", ".join(f"{count:,} {name}" for name, count in lineage.rows.items() if count)
    )
    print(f"drift is calibrated by {calendar.period or 'stretches of rows' if calendar else 'sampling error'}")
    for finding in role_findings(artifact.roles, artifact.schema_, artifact.settings):
        print(printable(finding.message))
    print_grid(grids.parameters(artifact))


def diff(old: str, new: str, /, *, json: Json = False, config: ConfigPath = None) -> None:
    """Show what differs between two versions, and how far scaled values would move.

    Example: scalegate diff v1 v2
    """
    from scalegate.render import grids

    store = scalegate.Store.from_config(load(config))
    found = scalegate.diff(store.load(old), store.load(new))
    if json:
        print_json(found.model_dump(mode="json"))
        return
    print_grid(grids.changes(found))
    if found.changes:
        print()
    if not found.columns:
        print("No scaled value or fence would move.")
        return
    print(f"How scaled values and fences would move. Outliers are estimated on the training rows of {found.new}:")
    print_grid(grids.movements(found))


def promote(version: str, /, *, config: ConfigPath = None) -> None:
    """Make a version current. Retrain the model on its scaling first.

    Example: scalegate promote v2
    """
    print(f"{scalegate.Store.from_config(load(config)).promote(version)} is current. {EARLIER}")


def rollback(*, config: ConfigPath = None) -> None:
    """Undo the latest promotion."""
    print(f"{scalegate.Store.from_config(load(config)).rollback()} is current again. {EARLIER}")


def config_schema() -> None:
    """Print the JSON Schema of config.yaml, with which an editor completes and checks it.

    Example: scalegate config-schema > config.schema.json
    """
    from scalegate.config.json_schema import json_schema

    print_json(json_schema())


COMMANDS = (versions, show, diff, promote, rollback, config_schema)
