"""The manual's examples run and print what it shows, and its links lead somewhere."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent.resolve()
README, DOCS = ROOT / "README.md", ROOT / "docs"
PAGES = [README, *sorted(DOCS.rglob("*.md"))]
TUTORIALS = [DOCS / "chapter.md", DOCS / "chapter.es.md"]
# In these, a block of text is an example's output, in which "..." stands for lines left out.
GUIDES = [README, *TUTORIALS, *(DOCS / "how-to").glob("*.md")]
# These need a scheduler that the reader has started or a sentence model, or run until stopped.
NOT_RUN = re.compile(r"--scheduler|tcp://|sentence_transformers|vecinos (serve|app)\b")


def name_of(page):
    return page.relative_to(ROOT).as_posix()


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


def lines_of(text):
    return {" ".join(line.split()) for line in text.splitlines()} - {"", "..."}


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(encoding="utf-8"), flags=re.S | re.M)


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.+)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    """The file and the anchor of each link or picture within the project."""
    for target in re.findall(r'(?:\]\(|src=")(?!http)([^)"]+)', prose(page)):
        path, _, anchor = target.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, marks=() if page == README else pytest.mark.slow)
        for page in PAGES
        if blocks(page, "python") or commands(page)
    ],
    ids=name_of,
)
def test_the_examples_run(page, cli, tmp_path, request):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    if page in TUTORIALS:
        for name in ("dp_entr_NUM.rda", "dp_entr.rda", "folds.csv"):
            shutil.copy(request.getfixturevalue("shared") / "chapter" / name, tmp_path)
    printed = set()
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
        printed |= lines_of(done.stdout)
    for arguments in commands(page):
        run = cli(*arguments)
        assert run.status == 0, (arguments, run.err)
        printed |= lines_of(run.out)
    if page in GUIDES:
        assert lines_of("".join(blocks(page, "text"))) - printed == set()


@pytest.mark.parametrize(
    "page", [*PAGES, ROOT / "CHANGELOG.md", ROOT / "examples" / "README.md"], ids=name_of
)
def test_links_lead_somewhere(page):
    broken = [
        f"{file.name}#{anchor}"
        for file, anchor in links(page)
        if not file.exists() or (anchor and anchor not in anchors(file))
    ]
    assert broken == []


def test_the_readme_leads_to_every_page():
    assert set(PAGES) - {file for file, _ in links(README)} == {README}


def test_the_method_page_names_every_choice(cli):
    choices = cli("info", "--json").json
    method = (DOCS / "method.md").read_text(encoding="utf-8")
    names = [
        name for option in ("metric", "scale", "weights", "scoring") for name in choices[option]
    ]
    assert [name for name in names if f"`{name}`" not in method] == []


def test_the_architecture_names_files_and_code_that_exist():
    package, text = ROOT / "src" / "vecinos", (DOCS / "architecture.md").read_text(encoding="utf-8")
    paths = set(re.findall(r"[\w/]+\.py\b", text)) | set(re.findall(r"`(\w+/[\w/.]+)`", text))
    assert [p for p in paths if not ((package / p).exists() or (ROOT / p).exists())] == []
    source = "".join(path.read_text(encoding="utf-8") for path in package.rglob("*.py"))
    names = {name.rpartition(".")[2] for name in re.findall(r"`([\w.]+)(?<!\.py)`", text)}
    assert names - set(re.findall(r"\w+", source)) == set()
