"""What a run shows in Prefect's UI: its name, its pages and its progress."""

import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from hashlib import sha256
from typing import Any, cast
from uuid import UUID

from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.actions import ArtifactCreate, ArtifactUpdate
from prefect.client.schemas.filters import ArtifactFilter
from prefect.client.schemas.objects import Artifact
from prefect.client.schemas.sorting import ArtifactSort
from prefect.context import FlowRunContext
from prefect.exceptions import ObjectNotFound
from prefect.runtime import flow_run, task_run

import scalegate
from scalegate import Config
from scalegate.core.wording import printable
from scalegate.render.markdown import escape
from scalegate_flows.alerts import optional

PROGRESS_SECONDS = 2


def artifact_key(pipeline: str, topic: str) -> str:
    """Prefect allows only `[a-z0-9-]`. A name that had to change gets a checksum, so that no two meet.

    >>> artifact_key("sales-q1-v2", "verdict"), artifact_key("Sales_Q1.v2", "verdict")
    ('sales-q1-v2-verdict', 'sales-q1-v2-0d15dc1a-verdict')
    """
    slug = re.sub(r"[^a-z0-9]+", "-", pipeline.lower()).strip("-")[:100]
    checksum = "" if slug == pipeline else sha256(pipeline.encode()).hexdigest()[:8]
    return "-".join(filter(None, [slug, checksum, topic]))


def page(config: Config, topic: str, gist: str, markdown: str) -> None:
    """A Markdown artifact of this run, and the newest under its key. The UI shows `gist` on its card."""
    with optional(f"publish the {topic} artifact"):
        _create(type="markdown", key=artifact_key(config.name, topic), description=escape(gist), data=markdown)


def changed_page(config: Config, topic: str, gist: str, markdown: str) -> None:
    """A `page`, unless the newest under its key says the same."""
    with optional(f"publish the {topic} artifact"):
        if [each.data for each in _newest(config.name, topic, 1)] != [markdown]:
            page(config, topic, gist, markdown)


def replace_page(pipeline: str, topic: str, gist: str, markdown: str, notes: dict[str, str]) -> None:
    """A page that is alone under its key, so that nobody reads an earlier one. This may raise."""
    key = artifact_key(pipeline, topic)
    _create(type="markdown", key=key, description=escape(gist), data=markdown, metadata_=notes)
    for earlier in _newest(pipeline, topic)[1:]:
        with suppress(ObjectNotFound):  # another run was first
            _client().delete_artifact(earlier.id)


def notes(pipeline: str, topic: str) -> dict[str, str]:
    """Those that were left with the newest page. This may raise."""
    return next((each.metadata_ or {} for each in _newest(pipeline, topic, 1)), {})


def name_run(name: str) -> None:
    with optional("name the run"):
        _client().set_flow_run_name(UUID(flow_run.id), printable(name))


@contextmanager
def progress() -> Iterator[None]:
    """A progress artifact, once the work has taken long enough to need one."""
    artifact: UUID | None = None
    shown = time.monotonic()

    def show(percent: float, description: str) -> None:
        nonlocal artifact, shown
        with optional("show progress"):
            if artifact:
                _client().update_artifact(artifact, ArtifactUpdate(data=percent, description=description))
            else:
                artifact = _create(type="progress", data=percent, description=description)
        shown = time.monotonic()

    def listen(stage: str, done: int, total: int | None) -> None:
        if time.monotonic() - shown > PROGRESS_SECONDS:
            show(min(100 * done / total, 100.0) if total else 0.0, f"{stage}: {done:,} rows")

    with scalegate.progress(listen):
        yield
    if artifact:
        show(100.0, "done")


def _newest(pipeline: str, topic: str, limit: int | None = None) -> list[Artifact]:
    wanted = ArtifactFilter.model_validate({"key": {"any_": [artifact_key(pipeline, topic)]}})
    return _client().read_artifacts(artifact_filter=wanted, sort=ArtifactSort.CREATED_DESC, limit=limit)


def _create(**fields: Any) -> UUID:
    """Through the run's own client: `prefect.artifacts` opens a new one for every artifact, which is slow."""
    artifact = ArtifactCreate(flow_run_id=UUID(flow_run.id), task_run_id=task_run.id, **fields)
    return _client().create_artifact(artifact).id


def _client() -> SyncPrefectClient:
    context = FlowRunContext.get()
    assert context
    return cast(SyncPrefectClient, context.client)
