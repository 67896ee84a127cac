"""The commands that the manual and the help show are real."""

import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
import typer

from modelavg.cli.app import app

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs" / "command-line.md").read_text(encoding="utf-8")
VERBS = typer.main.get_command(app).commands


def examples(text):
    return [shlex.split(line) for line in re.findall(r"(?m)^ *modelavg (.*)", text)]


def test_the_manuals_commands_run(command, folder, shop):
    shop.to_csv("sales.csv", index=False)
    shop.to_excel("sales.xlsx", index=False)
    shop.drop(columns="sales").to_csv("new.csv", index=False)
    german = "Umsatz\n" + shop.to_csv(sep=";", decimal=",", index=False)
    (folder / "umsatz.csv").write_text(german, encoding="cp1252")
    held_out = shop[["price", "income"]].assign(y=shop.sales)
    held_out.to_csv("held_out.csv", index=False)
    (-np.log(held_out)).to_csv("log_densities.csv", index=False)
    shutil.copy(ROOT / "examples" / "study.toml", folder)
    assert {arguments[0] for arguments in examples(PAGE)} == set(VERBS)
    for arguments in examples(PAGE):
        result = command(*arguments)
        assert result.exit_code == 0, (arguments, result.stderr)


@pytest.mark.parametrize("verb", VERBS)
def test_help_has_examples_with_known_options(command, verb):
    shown = examples(command(verb, "--help").stdout)
    assert {arguments[0] for arguments in shown} >= {verb}
    for name, *arguments in shown:
        VERBS[name].make_context(name, arguments)  # raises at an unknown option


@pytest.mark.parametrize("verb", VERBS)
def test_the_manual_names_every_option(verb):
    flags = {flag for each in VERBS[verb].params for flag in each.opts if flag.startswith("--")}
    assert flags - set(re.findall(r"--[a-z-]+", PAGE)) == set()
