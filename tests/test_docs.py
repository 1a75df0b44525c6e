"""Every example in the README and the docs runs, in order, in a folder that has `examples/`."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# These need a scheduler that the reader has started.
NOT_RUN = re.compile(r"--scheduler|tcp://")


def blocks(page, language):
    found = re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.S | re.M)
    return [block for block in found if language == "sh" or not NOT_RUN.search(block)]


def commands(page):
    lines = "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines()
    return [
        shlex.split(line, comments=True)[1:]
        for line in lines
        if line.startswith("vecinos ") and not NOT_RUN.search(line)
    ]


@pytest.mark.parametrize(
    "page", [p for p in PAGES if blocks(p, "python") or commands(p)], ids=lambda page: page.name
)
def test_the_examples_run(page, cli, tmp_path, request):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    if page.name == "chapter.md":
        for file in (request.getfixturevalue("shared") / "chapter").glob("*.*"):
            shutil.copy(file, tmp_path)
    if script := "\n".join(blocks(page, "python")):
        (tmp_path / "page.py").write_text(script, encoding="utf-8")
        environment = os.environ | {"MPLBACKEND": "agg"}
        done = subprocess.run(
            [sys.executable, "page.py"],
            capture_output=True,
            text=True,
            env=environment,
            timeout=300,
        )
        assert done.returncode == 0, done.stderr
    for arguments in commands(page):
        run = cli(*arguments)
        assert run.status == 0, (arguments, run.err)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_method_page_names_every_choice(cli):
    choices = cli("info", "--json").json
    method = (ROOT / "docs" / "method.md").read_text(encoding="utf-8")
    names = [
        name for option in ("metric", "scale", "weights", "scoring") for name in choices[option]
    ]
    assert [name for name in names if f"`{name}`" not in method] == []
