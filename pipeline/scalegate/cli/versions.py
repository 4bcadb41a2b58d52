"""The commands that look after the store and the config."""

from __future__ import annotations

import json as strict_json
from typing import Any

import scalegate
from scalegate.cli.console import print_grid, print_json
from scalegate.cli.options import ConfigPath, Flag, Json, Version, load, open_store
from scalegate.core.wording import printable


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
    trials = (
        {name: feed.trial(name) for name in (str(differences.old), str(differences.new))}
        if (feed := _feed_of(config))
        else {}
    )
    if json:
        statuses = {name: {each.source: each.status for each in reports} for name, reports in trials.items()}
        print_json(differences.model_dump(mode="json") | {"recent_batches": statuses})
        return
    _print_differences(differences)
    if grid := grids.trials(trials):
        print("\nHow the latest batches would fare:")
        print_grid(grid)


def _print_differences(differences: scalegate.Diff) -> None:
    from scalegate.render import grids

    for grid in filter(None, [grids.changes(differences), grids.features(differences), grids.labels(differences)]):
        print_grid(grid)
        print()
    if differences.columns:
        estimated = f"Outliers are estimated on the training rows of {differences.new}"
        print(f"How scaled values and fences would move. {estimated}:")
        print_grid(grids.movements(differences))
    print(printable(grids.consequence(differences)))


def promote(version: str, /, *, dry_run: Flag = False, config: ConfigPath = None) -> None:
    """Make a version current. Retrain the model on its scaling first. The next sweep makes earlier batches again.

    Example: scalegate promote v2

    Args:
        dry_run: Only say how much work that is.
    """
    store = open_store(config)
    _print_workload(config, store.load(version).version)
    if not dry_run:
        print(f"{store.promote(version)} is current.")


def rollback(*, config: ConfigPath = None) -> None:
    """Undo the latest promotion. The next sweep makes earlier batches again."""
    print(f"{(version := open_store(config).rollback())} is current again.")
    _print_workload(config, version)


def _print_workload(config: str | None, version: str | None) -> None:
    if (feed := _feed_of(config)) and ((work := feed.workload(str(version))).remade or work.set_aside):
        print(printable(work.sentence(is_done=False)), flush=True)


def _feed_of(config: str | None) -> scalegate.Feed | None:
    """None where the batches are out of reach, as on a laptop. Versions can be managed all the same."""
    feed = scalegate.Feed(load(config))
    return feed if feed.is_in_reach() else None


def config_schema() -> None:
    """Print the JSON Schema of config.yaml, with which an editor completes and checks it.

    Example: scalegate config-schema > config.schema.json
    """
    from scalegate.config.json_schema import json_schema

    print_json(json_schema())
