"""The app's process, through HTTP: who may reach it, what it leaves behind, and its commands."""

import json
import os
import re
import signal
import sys
from pathlib import Path

import httpx
import pytest
from running_app import sheets_of, started, until

import vecinos

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc"),
]
PENGUINS = vecinos.examples.path("penguins")
# This stands in for the browser, and for a day that passes with no page open.
LAUNCHER = """
import functools, os, pathlib, webbrowser
from vecinos.cli.in_the_browser import launch
from vecinos.server.app import running
webbrowser.open = pathlib.Path(os.environ["OPENED"]).write_text
minute = float(os.environ["MINUTE"])
running._Door.watch = functools.partialmethod(running._Door.watch, minute=minute)
launch()
"""


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    with started(tmp_path_factory.mktemp("app"), PENGUINS, "--lang", "es") as running:
        yield running


def test_it_starts_on_a_file_in_the_language_that_was_asked_for(app):
    assert re.fullmatch(r"http://127\.0\.0\.1:\d+/[-\w]{32}/", app.address)
    assert "344 filas" in app.settled()


def test_only_its_own_page_is_answered(app):
    outside = app.address.rsplit("/", 2)[0]
    replies = [
        app.http.get(f"{outside}/state"),
        app.http.get(f"{outside}/{'x' * 32}/state"),
        app.http.get("state", headers={"Host": "example.com"}),
        app.http.post("quit", headers={"Origin": "http://example.com"}),
    ]
    assert [reply.status_code for reply in replies] == [403] * 4
    for reply in [*replies, app.http.get(""), app.http.get("static/main.js")]:
        policy = reply.headers["content-security-policy"]
        assert "default-src 'none'" in policy and "unsafe" not in policy
        assert reply.headers["referrer-policy"] == "no-referrer"
    assert app.http.get("static/routes.py").status_code == 404
    (folder,) = app.temporary.iterdir()
    assert folder.stat().st_mode & 0o777 == 0o700


def test_a_request_that_is_too_large_or_malformed_changes_nothing(app):
    before = app.settled()
    assert app.http.post("actions/train", content=bytes(2_000_001)).status_code == 413
    assert app.http.post("actions/train", json={"about": 3}).status_code == 400
    assert app.http.post("actions/undo", json={"about": "gone"}).status_code == 409
    assert app.settled() == before


def test_commands_repeat_the_downloads_whatever_the_names(app, cli):
    table = vecinos.examples.penguins().rename({"species": "-k/ind", "sex": "a, b", "year": "it's"})
    content = table.write_csv().encode()
    app.give("table", "-o $HOME;.csv", content)
    about = app.about("use_column")
    app.act("use_column", about=about, column="a, b", is_used=False)
    app.act("set_type", about=about, column="island", kind="ordinal")
    app.act("lower_level", about=about, column="island", level="Dream")
    form = {"target": "-k/ind", "auto": False, "n_neighbors": 7, "within": {"it's": "1"}}
    app.act("train", about=about, form=form)
    app.give("queries", "~.csv", content)
    app.act("set_showing", about=app.about("set_showing"), top=3, coverage=0.8)
    Path("got.xlsx").write_bytes(app.download("workbook"))
    (train,), (explain,) = app.commands("train"), app.commands("predict")
    model = Path("k-ind.vecinos").read_bytes()
    assert "island=Dream,Biscoe,Torgersen" in train
    assert [cli(*command).status for command in (train, explain)] == [0, 0]
    assert Path("k-ind.vecinos").read_bytes() == model
    assert sheets_of("got.xlsx") == sheets_of(explain[explain.index("-o") + 1])


def test_rows_are_added_once_and_undone_with_the_rejections_kept(app):
    app.act("example", name="sales")
    app.act("train", about=app.about("train"), form={"target": "price", "auto": False})
    app.give("queries", "houses.csv", vecinos.examples.path("houses").read_bytes())
    new_sales = vecinos.examples.path("new_sales").read_bytes()
    app.give("additions", "new.csv", new_sales)
    for neighbor in (7, 905):
        asked = {"about": app.about("set_showing"), "row": 1, "reject": neighbor}
        app.http.post("row", json=asked).raise_for_status()
    steps = app.give("additions", "the same.csv", new_sales)
    assert "no se ha añadido ninguna" in steps and "912 filas" in steps
    steps = app.act("undo", about=app.about("undo"))
    assert json.loads(re.search(r"data-rejected='(.+?)'", steps)[1]) == [[1, 7]]

    # The workbook brings them back another day.
    workbook = app.download("workbook")
    app.http.post("row", json={"about": app.about("set_showing"), "row": 1, "restore": 7})
    assert "data-rejected='[]'" in app.settled()
    assert "data-rejected='[[1, 7]]'" in app.give("rejections", "yesterday.xlsx", workbook)
    assert "sales (2).csv" in app.give("additions", "sales.csv", new_sales)


def test_a_file_name_is_never_a_path_and_a_lost_worker_is_replaced(app):
    app.settled()
    (worker,) = app.workers()
    os.kill(int(worker), signal.SIGKILL)
    until(lambda: not app.workers())
    assert ".._.._outside.csv" in app.give("table", "../../outside.csv", PENGUINS.read_bytes())
    assert list(app.temporary.parent.rglob("outside.csv")) == []


def test_a_server_that_is_killed_outright_leaves_no_file(tmp_path):
    with started(tmp_path, PENGUINS) as app:
        app.settled()
        app.process.kill()
        until(lambda: not list(app.temporary.iterdir()))


def test_the_launcher_gives_the_browser_no_secret_and_can_be_quit(tmp_path):
    opened = tmp_path / "opened"
    with started(tmp_path, program=("-c", LAUNCHER), OPENED=str(opened), MINUTE="60") as app:
        ticket = until(lambda: opened.exists() and opened.read_text())
        assert app.address.split("/")[-2] not in ticket
        assert app.http.get(ticket, follow_redirects=True).url == httpx.URL(app.address)
        assert app.http.get(ticket).status_code == 403
        app.http.post("quit")
        assert app.process.wait(60) == 0
    assert list(app.temporary.iterdir()) == []


def test_the_launcher_ends_once_no_page_calls(tmp_path):
    opened = str(tmp_path / "opened")
    with started(tmp_path, program=("-c", LAUNCHER), OPENED=opened, MINUTE="0.01") as app:
        assert app.process.wait(60) == 0
    assert list(app.temporary.iterdir()) == []


def test_a_file_that_is_not_there_is_one_message(cli):
    run = cli("app", "absent.csv", "--no-browser")
    assert (run.status, run.out) == (2, "") and "cannot read" in run.err
