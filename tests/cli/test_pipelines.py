"""One `check` or `serve` for several pipelines."""

from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

BOTH = ("-c", "eu.yaml", "-c", "us.yaml")


@pytest.fixture(autouse=True)
def pipelines(cli):
    for name in ("eu", "us"):
        Path(name).mkdir()
        Path(f"{name}.yaml").write_text(f"name: {name}\nbatches: {name}/*.csv\nstore: artifacts-{name}")
        table = pd.DataFrame({name: np.random.default_rng(0).normal(size=400)})
        table[:300].to_csv("train.csv", index=False)
        table[300:].to_csv(f"{name}/a.csv", index=False)
        assert cli("fit", "train.csv", "-c", f"{name}.yaml").code == 0


def judged(ran):
    return [(report["pipeline"], report["source"], report["status"]) for report in ran.json]


def test_with_no_batch_named_each_config_judges_its_own(cli):
    assert [report["source"] for report in cli("check", "-c", "eu.yaml", "--json").json] == ["eu/a.csv"]
    Path("eu/b.csv").write_text("other\n1\n")
    ran = cli("check", *BOTH, "--json", "--junit", "r.xml", "--markdown", "r.md", "--html", "r.html")
    assert judged(ran) == [("eu", "eu/a.csv", "pass"), ("eu", "eu/b.csv", "fail"), ("us", "us/a.csv", "pass")]
    assert ran.code == 1
    names = [suite.get("name") for suite in ElementTree.parse("r.xml").getroot()]
    assert names == ["eu: eu/a.csv", "eu: eu/b.csv", "us: us/a.csv"]
    assert all(name in Path(page).read_text() for name in names for page in ("r.md", "r.html"))


def test_a_named_file_goes_to_every_config_that_has_it(cli, here):
    assert judged(cli("check", *BOTH, here / "us/a.csv", "--json")) == [("us", "us/a.csv", "pass")]
    Path("ci.yaml").write_text("extends: eu.yaml")
    ran = cli("check", "eu", *BOTH, "-c", "ci.yaml", "--json")
    assert judged(ran) == [("eu.yaml", "eu/a.csv", "pass"), ("ci.yaml", "eu/a.csv", "pass")]


def test_what_cannot_be_judged_does_not_pass(cli):
    Path("bare.yaml").write_text("name: bare")
    Path("empty.yaml").write_text("batches: eu/*.parquet")
    for arguments, message in {
        "eu/a.csv train.csv": 'train.csv: not among the "batches" of eu',
        "eu/gone.csv": "there is no such file",
        "--version v1": "Give one config",
        "-c bare.yaml": "bare: batches: there is nothing to process",
    }.items():
        ran = cli("check", *BOTH, *arguments.split())
        assert (ran.code, ran.out, message in ran.err) == (2, "", True), ran.err
    assert [cli("check", *others, "-c", "empty.yaml").code for others in ((), BOTH)] == [2, 0]


@pytest.mark.parametrize("key", ["name", "store", "output"])
def test_serve_refuses_pipelines_that_would_collide(cli, key):
    keys = "".join(f"\n{other}: us-{other}" for other in ("name", "store", "output") if other != key)
    Path("us.yaml").write_text(f"extends: eu.yaml{keys}")
    ran = cli("serve", *BOTH)
    assert (ran.code, ran.err.startswith(f"us.yaml: its {key}, "), "that of eu.yaml" in ran.err) == (2, True, True)
