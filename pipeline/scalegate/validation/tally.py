"""Failures counted exactly, each with its first few examples."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, repeat
from typing import NamedTuple

from scalegate.core.chunk import ROW_BITS, Chunk, Failure, row_numbers
from scalegate.core.finding import Finding, Kind, Severity
from scalegate.core.wording import LIST_LIMIT, counted, listed, percent
from scalegate.summaries.merge import Additive
from scalegate.validation.words import outcome


class _Fault(NamedTuple):
    column: str | None
    kind: Kind
    words: str
    only_warns: bool


@dataclass(frozen=True)
class _Cases:
    count: int
    first: list[tuple[int, str]]

    def __add__(self, other: _Cases) -> _Cases:
        return _Cases(self.count + other.count, sorted(self.first + other.first)[:LIST_LIMIT])


@dataclass(frozen=True)
class _Note:
    """Many files may give one kind of note; the first file's stands for all."""

    position: int
    finding: Finding

    def __add__(self, other: _Note) -> _Note:
        return min(self, other, key=lambda note: note.position)


@dataclass(frozen=True)
class Tally(Additive):
    read: int
    rejected: int
    cases: dict[_Fault, _Cases]
    notes: dict[tuple[str | None, str], _Note]

    @classmethod
    def of(cls, chunk: Chunk, failures: Sequence[Failure], rejected: int) -> Tally:
        start = int(chunk.positions[0]) if len(chunk) else 0
        tally = cls(len(chunk), rejected, {}, {(n.column, n.kind): _Note(start, n) for n in reversed(chunk.notes)})
        for failure in failures:
            positions = chunk.positions[failure.rows[:LIST_LIMIT]].tolist()
            key = _Fault(failure.column, failure.kind, failure.words or failure.reason, failure.warn)
            cases = _Cases(len(failure.rows), list(zip(positions, chain(failure.details, repeat("")), strict=False)))
            tally.cases[key] = tally.cases[key] + cases if key in tally.cases else cases
        return tally

    def findings(self, files: Sequence[str], max_rejected: float) -> list[Finding]:
        findings = [note.finding for note in sorted(self.notes.values(), key=lambda n: (n.position, n.finding.message))]
        # A row that was sent twice is no bad row.
        bad = self.rejected - sum(cases.count for key, cases in self.cases.items() if key.kind == Kind.DUPLICATE)
        too_many = self.rejected == self.read or bad / self.read > max_rejected
        commonest_first = sorted(self.cases.items(), key=lambda item: (-item[1].count, str(item[0])))
        for (column, kind, words, warn), cases in commonest_first:
            severity: Severity = "fail" if (too_many and not warn) or kind == Kind.CHECK_ERROR else "warn"
            examples = listed((_example(*case, files) for case in cases.first), cases.count)
            subject = f"{column} {words}" if column is not None else words
            message = f"{subject} in {counted(cases.count, 'row')}: {examples}"
            message += f". {outcome(kind, cases.count, warn, severity == 'fail')}"
            details = {"count": cases.count, "rows": [row_numbers(position) for position, _ in cases.first]}
            findings.append(kind.finding(severity, message, column, **details))
        if not self.read:
            findings.append(Kind.EMPTY.fail("the table is empty: it has no rows. Check the job that made it"))
        elif too_many and self.rejected < self.read:
            message = (
                f"{percent(bad / self.read)} of the rows were rejected and validation.max_rejected allows "
                f"{percent(max_rejected)}. Correct the rows or the schema, or raise it to quarantine them and go on"
            )
            findings.append(Kind.TOO_MANY_REJECTED.info(message))
        return findings


def _example(position: int, detail: str, files: Sequence[str]) -> str:
    of_file = f" of {files[position >> ROW_BITS]}" if len(files) > 1 else ""
    return f"row {row_numbers(position)}{of_file}" + (f" ({detail})" if detail else "")
