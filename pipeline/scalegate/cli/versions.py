"""The commands that look after the store and the config."""

import json as strict_json
from typing import Any

import scalegate
from scalegate.cli.console import print_grid, print_json
from scalegate.cli.options import ConfigPath, Json, Version, open_store
from scalegate.core.wording import printable

EARLIER = "Earlier outputs keep the version that made them: see `scalegate history`, and `scalegate run --reprocess`."


def versions(*, json: Json = False, config: ConfigPath = None) -> None:
    """List the stored versions, and which is current."""
    store = open_store(config)
    current = store.current()
    listing = [
        {"version": version, "current": version == current} | store.lineage(version).model_dump(mode="json")
        for version in store.versions()
    ]
    if json:
        print_json(listing)
    elif listing:
        print_grid([_row(entry) for entry in listing])
    else:
        print("The store has no version yet. Run `scalegate fit`.")


def _row(entry: dict[str, Any]) -> dict[str, str]:
    return {
        "version": f"{entry['version']} (current)" if entry["current"] else entry["version"],
        "created": entry["created"],
        "training rows": f"{entry['rows']['train']:,}",
        "source": entry["source"],
    }


def show(version: Version = None, /, *, json: Json = False, config: ConfigPath = None) -> None:
    """Show a version's lineage and parameters."""
    from scalegate.render import grids
    from scalegate.training.roles import role_findings

    fitted = open_store(config).load(version)
    artifact = fitted.artifact
    lineage = artifact.lineage
    if json:
        print_json({"version": fitted.version} | strict_json.loads(artifact.to_json()))
        return
    calendar = artifact.baseline.calendar
    print(f"{fitted.version} of {artifact.settings.name}, fitted {lineage.created} on {lineage.source}")
    counts = [f"{count:,} {name}" for name, count in lineage.rows.items() if count]
    print(f"split by {lineage.split}: {', '.join(counts)}")
    print(f"drift is calibrated by {(calendar.period or 'stretches of rows') if calendar else 'sampling error'}")
    for finding in role_findings(artifact.roles, artifact.schema_, artifact.settings):
        print(printable(finding.message))
    print_grid(grids.parameters(artifact))
    print_grid(grids.encoders(artifact))


def diff(old: str, new: str, /, *, json: Json = False, config: ConfigPath = None) -> None:
    """Show what differs between two versions, and how far scaled values would move.

    Example: scalegate diff v1 v2
    """
    from scalegate.render import grids

    store = open_store(config)
    differences = scalegate.diff(store.load(old), store.load(new))
    if json:
        print_json(differences.model_dump(mode="json"))
        return
    for grid in filter(None, [grids.changes(differences), grids.features(differences), grids.labels(differences)]):
        print_grid(grid)
        print()
    if not differences.columns:
        print("No scaled value or fence would move.")
        return
    print(f"How scaled values and fences would move. Outliers are estimated on the training rows of {differences.new}:")
    print_grid(grids.movements(differences))


def promote(version: str, /, *, config: ConfigPath = None) -> None:
    """Make a version current. Retrain the model on its scaling first.

    Example: scalegate promote v2
    """
    print(f"{open_store(config).promote(version)} is current. {EARLIER}")


def rollback(*, config: ConfigPath = None) -> None:
    """Undo the latest promotion."""
    print(f"{open_store(config).rollback()} is current again. {EARLIER}")


def config_schema() -> None:
    """Print the JSON Schema of config.yaml, with which an editor completes and checks it.

    Example: scalegate config-schema > config.schema.json
    """
    from scalegate.config.json_schema import json_schema

    print_json(json_schema())
