"""Which files a path, folder or glob stands for."""

import glob
import uuid
from pathlib import Path

import pytest
from systems import needs_any_name, needs_links

import scalegate
from scalegate.read.listing import find_files
from scalegate.read.source import open_source
from scalegate.storage import atomic
from scalegate.storage.location import Location


def make(*paths):
    for path in paths:
        atomic.create(Location.of(path), b"x\n1\n2\n")


def found(where):
    return [file.relative for file in find_files(where)]


@pytest.mark.parametrize(
    "pattern", ["*.csv", "*/*.csv", "**/*.csv", "**/b/*.csv", "*/b/**/?.csv", "[a1]*/[!x].csv", "**/**/1.csv"]
)
def test_a_glob_finds_what_python_s_finds(here, pattern):
    make(
        *(f"in/{path}" for path in ("1.csv", "a/1.csv", "a/x.csv", "a/b/2.csv", "a/b/c/3.csv", "b/4.csv", "a.b/5.txt"))
    )
    assert found(f"in/{pattern}") == sorted(
        {Path(path).as_posix() for path in glob.glob(pattern, root_dir="in", recursive=True)}
    )


@pytest.mark.parametrize(
    "name", ["proj [old]", *(pytest.param(name, marks=needs_any_name) for name in ("what?", "a*b"))]
)
def test_a_project_s_own_folder_is_no_pattern(cli, monkeypatch, name):
    make(f"{name}/in/a.csv", f"{name}/in/b [1].csv", "proj o/in/c.csv", "whats/in/c.csv", "aab/in/c.csv")
    Path(name, "config.yaml").write_text("train: in/*.csv\nbatches: in/*.csv\nflows: {settle_seconds: 0}")
    assert cli("fit", "--json", "-c", f"{name}/config.yaml").json["rows"]["read"] == 4
    assert list(scalegate.Sweep(f"{name}/config.yaml").batches) == ["a.csv", "b [1].csv"]
    monkeypatch.chdir(name)
    assert found("in/*.csv") == found("in") == ["a.csv", "b [1].csv"]
    assert found("in/b [1].csv") == ["b [1].csv"]


@pytest.mark.parametrize("kind", ["s3", "memory"])
def test_nor_is_a_remote_folder_that_exists(request, kind):
    prefix = request.getfixturevalue("s3") if kind == "s3" else f"memory://{uuid.uuid4().hex}"
    make(f"{prefix}/in [old]/a.csv", f"{prefix}/in o/b.csv")
    assert found(f"{prefix}/in [old]/*.csv") == found(f"{prefix}/in [old]") == ["a.csv"]
    assert found(f"{prefix}/in [o]/*.csv") == ["in o/b.csv"]


@pytest.mark.parametrize("where", ["in", "in/*", "in/*/*.csv", "in/**/*.csv"])
@needs_links
def test_links_are_followed_without_a_loop_and_to_each_file_once(here, where):
    make("in/real/a.csv", "disk/b.csv", "train.csv")
    links = {"in/far": "../disk", "in/far2": "../disk", "in/alias": "real", "in/real/0.csv": "a.csv"}
    for link, target in (links | {"in/up": "..", "in/real/self": ".", "disk/back": "../in"}).items():
        Path(link).symlink_to(target)
    assert found(where) == ["far/b.csv", "real/a.csv"]
    assert len(open_source([where, "disk"]).files) == 2


@pytest.mark.parametrize(
    ("link", "where"), [("in/2025/b.csv", "in"), ("in/2025/b.csv", "in/2025/b.csv"), ("in/2026", "in/*/*.csv")]
)
@pytest.mark.parametrize("loops", [False, True])
@needs_links
def test_a_table_with_a_dangling_link_is_refused_by_its_name(here, link, where, loops):
    make("in/2025/a.csv")
    Path(link).symlink_to(here / (link if loops else "unmounted"))
    with pytest.raises(scalegate.ConfigError, match=f"^{link}: it is a link to"):
        scalegate.fit(where)


@needs_links
def test_a_dangling_link_that_could_hold_no_rows_is_passed_over(here):
    make("in/a.csv")
    for link in ("in/notes.pdf", "in/.#a.csv"):
        Path(link).symlink_to("gone")
    assert found("in/*.csv") == found("in/**/*.csv") == ["a.csv"]
