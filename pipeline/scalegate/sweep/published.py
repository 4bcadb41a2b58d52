"""The published batches, and the raw rows that each can be read from again."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from scalegate.core.memory import Memory
from scalegate.errors import ConfigError
from scalegate.read.source import Source
from scalegate.store.history import trimmed
from scalegate.sweep.arrivals import Batch
from scalegate.sweep.ledger import Claim
from scalegate.sweep.outlet import Outlet
from scalegate.sweep.queries import saved_batch


@dataclass(frozen=True)
class _Claims:
    published: list[Claim]
    names_by_digest: dict[str, list[str]]
    arrivals: list[Memory]


@dataclass(frozen=True)
class Published:
    """`batches` are those that the config names now."""

    outlet: Outlet
    batches: Mapping[str, Batch]

    def claims(self) -> list[Claim]:
        """Oldest first, without their columns' figures."""
        return self._claims.published

    def arrivals(self) -> list[Memory]:
        """When every batch's rows were, and whose, be it published or not."""
        return self._claims.arrivals

    def source(self, claim: Claim) -> Source | None:
        """From its own file if that is as it was, or from one that was held as its copy, as after a renaming."""
        for name in (claim.batch, *self._claims.names_by_digest.get(claim.digest, ())):
            with suppress(ConfigError):  # a link that dangles
                batch = saved_batch(self.outlet, name) or self.batches.get(name)
                if batch and ((name == claim.batch and batch.stamp == claim.stamp) or batch.digest() == claim.digest):
                    return batch.source()
        return None

    @cached_property
    def _claims(self) -> _Claims:
        published, by_digest, arrivals = [], dict[str, list[str]](), []
        for latest in self.outlet.ledger.claims():
            by_digest.setdefault(latest.digest, []).append(latest.batch)
            if seen := latest.report.memory:
                arrivals.append(Memory(name=seen.name, source=None, times=seen.times, segments=seen.segments))
            if claim := latest if latest.output else self.outlet.ledger.published(latest.batch):
                memory = claim.report.memory and claim.report.memory.model_copy(
                    update={"whole": None, "by_segment": None}
                )
                report = trimmed(claim.report).model_copy(update={"memory": memory})
                published.append(claim.model_copy(update={"report": report}))
        return _Claims(sorted(published, key=lambda claim: claim.time), by_digest, arrivals)
