import json

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from modelavg.cli.app import app


@pytest.fixture
def shop():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "region": np.tile(["Genève", "North", "South"], 6),
            "price": rng.normal(20, 4, 18).round(2),
            "income": rng.integers(900, 9000, 18),
            "promo": rng.random(18) < 0.5,
            "floors": np.repeat([1, 2, 3], 6),
        }
    )
    signal = 4000 - 90 * frame.price + 0.2 * frame.income + 300 * (frame.region == "North")
    return frame.assign(sales=(signal + rng.normal(0, 300, 18)).round(1))


@pytest.fixture
def command():
    """Run the command in this process; `text` is its standard input."""

    def run(*arguments, text=None):
        return CliRunner().invoke(app, list(arguments), input=text, catch_exceptions=False)

    return run


@pytest.fixture
def fitted(command):
    """The JSON of a run that must succeed."""

    def run(*arguments, text=None):
        result = command(*arguments, "--json", text=text)
        assert result.exit_code == 0, result.stderr
        return json.loads(result.stdout, parse_constant=pytest.fail)

    return run


@pytest.fixture
def refusal(command):
    """The one line of error from a run that must be refused."""

    def run(*arguments, text=None):
        result = command(*arguments, text=text)
        assert (result.exit_code, result.stdout) == (2, "")
        (error,) = [line for line in result.stderr.splitlines() if line.startswith("Error: ")]
        return error

    return run


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path
