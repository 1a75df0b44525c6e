"""What differs on Windows, imitated here. `make test-wine` checks the same under Wine."""

import os
import shlex
import sys
from pathlib import Path

import pytest

from vecinos import errors

WORDS = ["plain", "two words", "a&b", "it's", 'a "b"', "C:\\my files\\", "año", "a,b=1", ""]


@pytest.mark.skipif(os.name != "posix", reason="these are a POSIX shell's quotes")
def test_a_suggested_command_splits_into_its_words():
    assert shlex.split(errors.as_command(WORDS)) == WORDS


def test_on_windows_a_suggestion_has_double_quotes(monkeypatch):
    token = errors.on_command_line.set(True)
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "win32")
        command, option = errors.as_command(WORDS), errors.option("drop", "sale date")
    errors.on_command_line.reset(token)
    assert command == r'''plain "two words" "a&b" "it's" "a ""b""" "C:\my files\\" año a,b=1 ""'''
    assert option == '--drop "sale date"'


@pytest.mark.parametrize(
    "command",
    [
        "train DATA -t species -o held.vecinos",
        "train DATA -t species --report held.html",
        "predict m DATA -o held.xlsx",
        "predict m DATA -o new.csv --report held.html",
        "explain m DATA -o held.xlsx",
        "explain m DATA -o held.html",
        "evaluate m DATA --report held.html",
        "neighbors DATA -o held.xlsx",
        "impute DATA -o held.xlsx",
        "check DATA -t species -o held.xlsx",
    ],
)
def test_an_output_that_is_open_in_excel_is_refused_before_the_work(
    command, cli, penguins_path, monkeypatch
):
    if " m " in command:
        assert cli("train", penguins_path, "-t", "species", "-k", 3, "-o", "m").status == 0
    held, plain_open = Path(command.split()[-1]), os.open
    held.write_text("kept")

    def open_unless_held(path, *arguments, **options):
        if Path(path).name == held.name:
            raise PermissionError(13, "Permission denied")
        return plain_open(path, *arguments, **options)

    monkeypatch.setattr(os, "open", open_unless_held)
    monkeypatch.setattr(
        "vecinos.model.index.LocalIndex.search", lambda *_, **__: pytest.fail("it searched")
    )
    run = cli(*[penguins_path if word == "DATA" else word for word in command.split()])
    assert (run.status, held.read_text()) == (2, "kept")
    assert "is open in another program" in run.err
