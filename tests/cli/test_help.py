"""What `--help` shows a newcomer."""

import re

import pytest
from typer.main import get_command

from vecinos.cli.app import app

COMMANDS = get_command(app).commands


@pytest.mark.parametrize("name", COMMANDS)
def test_a_command_has_an_example_and_explains_every_option(name, cli):
    assert [p.name for p in COMMANDS[name].params if not (p.help or "").endswith(".")] == []
    run = cli(name, "--help")
    assert run.status == 0
    assert f"Example: vecinos {name} " in run.out
    assert "<bool>" not in run.out


@pytest.mark.parametrize("name", ["train", "predict", "evaluate"])
def test_the_cluster_options_have_their_own_panel(name, cli):
    panel = re.search(r"╭─ Cluster(.*?)╰", cli(name, "--help").out, re.S)[1]
    assert re.findall(r"--\w+", panel) == ["--workers", "--scheduler"]
