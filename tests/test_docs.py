"""The `sh` and `python` blocks of each page run, in order, in a fresh copy of the example, and its links resolve."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
PAGES = {
    page.relative_to(ROOT).as_posix(): page
    for pattern in ("*.md", "docs/*.md", "examples/*/*.md")
    for page in sorted(ROOT.glob(pattern))
}
TUTORIAL = "docs/tutorial.md"  # tests/flows/test_tutorial.py runs it
AFTER_MAKE_RUN = """
import scalegate
scalegate.Store.from_config("config.yaml").save(scalegate.fit(config="config.yaml"))
scalegate.Sweep("config.yaml").run()
"""
SETUP = {"docs/operating.md": AFTER_MAKE_RUN}


def blocks(page):
    return re.findall(r"(?ms)^```(sh|python)\n(.*?)^```", page.read_text())


@pytest.mark.parametrize("name", [name for name, page in PAGES.items() if blocks(page) and name != TUTORIAL])
def test_the_examples_run(tmp_path, name):
    for folder in ("schemas", "examples"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    shutil.copy(ROOT / "config.yaml", tmp_path)
    steps = [code if kind == "python" else f"shell({code!r})" for kind, code in blocks(PAGES[name])]
    prelude = "import subprocess\ndef shell(code): subprocess.run(['bash', '-eu', '-c', code], check=True)"
    (tmp_path / "page.py").write_text("\n".join([prelude, SETUP.get(name, ""), *steps]))
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    env = os.environ | {"PATH": path, "PREFECT_HOME": str(tmp_path / "prefect")}
    done = subprocess.run([sys.executable, "page.py"], cwd=tmp_path, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("name", PAGES)
def test_links_lead_somewhere(name):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", PAGES[name].read_text()):
        path = PAGES[name].parent / target if target else PAGES[name]
        assert path.exists(), target
        if anchor:
            prose = re.sub(r"(?ms)^```.*?^```", "", path.read_text())
            headings = re.findall(r"(?m)^#+ (.*)", prose)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_the_readme_lists_every_page():
    listed = re.findall(r"(?m)^\| \[.*?\]\((.*?)\)", PAGES["README.md"].read_text())
    assert sorted(listed) == sorted(name for name in PAGES if name != "README.md" and not name.startswith("examples"))
