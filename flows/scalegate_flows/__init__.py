"""scalegate's Prefect flows. Each takes the path of a config file, so no data and no password is a parameter."""

from scalegate import Saved
from scalegate_flows.batches import Summary, SweepFailed, batch, sweep
from scalegate_flows.operations import accept, release, status, withdraw
from scalegate_flows.versions import fit, promote

__all__ = [
    "Saved",
    "Summary",
    "SweepFailed",
    "accept",
    "batch",
    "fit",
    "promote",
    "release",
    "status",
    "sweep",
    "withdraw",
]
