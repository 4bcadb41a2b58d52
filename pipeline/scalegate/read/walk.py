"""Listing a local folder by a glob. fsspec's own glob follows no link to a folder, and stops at one that dangles."""

from __future__ import annotations

import heapq
import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from typing import NamedTuple

Pattern = tuple[str, ...]
"""A glob's parts, one for each level. With none left, everything below matches."""
EXTENSION = re.compile(r"\.[A-Za-z]\w*$")


class _Visit(NamedTuple):
    """Visits are made in this order, so whatever has several paths is known by the one with the fewest links."""

    links: int
    relative: str
    real: str
    pattern: Pattern
    is_folder: bool


def walk(root: str, pattern: Pattern, enters: Callable[[str], bool], excluded: Sequence[str] = ()) -> Iterator[str]:
    """The paths under `root` of the files that match, each file once, and of the links that dangle in their place.

    `enters` says whether a path may be looked at, and gets a folder's with a closing slash.
    Nothing in an `excluded` folder is listed, by whatever path it is reached.
    """
    barred = tuple(os.path.join(os.path.realpath(folder), "") for folder in excluded)
    queue = [_Visit(0, "", os.path.realpath(root), pattern, is_folder=True)]
    seen = set()
    while queue:
        visit = heapq.heappop(queue)
        if (visit.real, visit.pattern) in seen or (visit.real + os.sep).startswith(barred):
            continue
        seen.add((visit.real, visit.pattern))
        if not visit.is_folder:
            yield visit.relative
            continue
        with suppress(FileNotFoundError), os.scandir(os.path.join(root, visit.relative)) as entries:
            for entry in entries:
                for child in _children(visit, entry):
                    if enters(child.relative):
                        heapq.heappush(queue, child)


def _children(parent: _Visit, entry: os.DirEntry[str]) -> Iterator[_Visit]:
    links, relative, real = parent.links, parent.relative + entry.name, os.path.join(parent.real, entry.name)
    rests = _rests(parent.pattern, entry.name)
    if not rests:
        return
    if entry.is_symlink():
        if not os.path.exists(real):
            if () in rests or not EXTENSION.search(entry.name):  # then it may have led to a folder
                yield _Visit(links, relative, real, (), is_folder=False)
            return
        links, real = links + 1, os.path.realpath(real)
        if (parent.real + os.sep).startswith(os.path.join(real, "")):
            return  # a loop
    if entry.is_dir():
        for rest in rests:
            yield _Visit(links, f"{relative}/", real, rest, is_folder=True)
    elif entry.is_file() and () in rests:
        yield _Visit(links, relative, real, (), is_folder=False)


def _rests(pattern: Pattern, name: str) -> list[Pattern]:
    """What may be left of a pattern once it has matched a name.

    >>> _rests(("**", "a*", "*.csv"), "abc")
    [('**', 'a*', '*.csv'), ('*.csv',)]
    """
    if not pattern:
        return [()]
    if pattern[0] == "**":
        return [pattern, *_rests(pattern[1:], name)]
    return [pattern[1:]] if name == pattern[0] or fnmatchcase(name, pattern[0]) else []
