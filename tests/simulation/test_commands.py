"""Study files, and the verbs `simulate` and `reproduce`."""

import json
from pathlib import Path

import pandas as pd
import pytest
from typer.testing import CliRunner

import modelavg as mv
from modelavg.cli.app import app
from modelavg.simulation import BMA, Candidates, Decay, Mixture, Stack, Truth
from modelavg.simulation.study_file import read_study

EXAMPLE = Path(__file__).parents[2] / "examples" / "study.toml"
SMALL = 'n = 20\nreplications = 3\ntruth = "y ~ x1"\ncandidates = ["y ~ x1", "y ~ x2"]\n'


def command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture
def written(tmp_path):
    def write(text):
        (path := tmp_path / "study.toml").write_text(text, encoding="utf-8")
        return path

    return write


def test_errors_name_the_key_of_the_file(written):
    result = command("simulate", written(SMALL + 'methods = { a = { kind = "stack", cv = 21 } }'))
    assert result.stderr.startswith("Error: cv must be at most")


def test_a_file_declares_what_python_does(written):
    text = """
        n = 30
        replications = 4
        covariates = ["a", "b"]
        [truth]
        probabilities = [0.25, 0.75]
        truths = ["y ~ I(a**2)", { formula = "y ~ .", coefficients = { kind = "decay", r2 = 0.4 } }]
        [candidates.grid]
        formula = "y ~ a + b"
        models = "nested"
        prior = ["g", { kind = "g", g = [1, 10] }]
        [methods]
        sparse = { kind = "bma", model_prior = { kind = "bernoulli", p = [0.1, 0.2] } }
        folded = { kind = "stack", cv = 3 }
    """
    expected = mv.simulate(
        Mixture(["y ~ I(a**2)", Truth("y ~ .", Decay(0.4))], [0.25, 0.75]),
        {
            "grid": Candidates(
                "y ~ a + b", models="nested", prior=["g", mv.GPrior(1), mv.GPrior(10)]
            )
        },
        {"sparse": BMA(model_prior=mv.Bernoulli([0.1, 0.2])), "folded": Stack(cv=3)},
        n=30,
        replications=4,
        covariates=["a", "b"],
    )
    pd.testing.assert_frame_equal(mv.simulate(**read_study(written(text))).losses, expected.losses)


@pytest.mark.parametrize("code", ["I(x1 + open('{}', 'w').write(''))", "I(x1.to_csv('{}'))"])
@pytest.mark.parametrize("place", ['"y ~ x1"\n', '"y ~ x2"]'])
def test_a_files_formulas_run_no_code(written, tmp_path, code, place):
    marker = tmp_path / "marker"
    text = SMALL.replace(place, f'"y ~ {code.format(marker.as_posix())}"{place[-1]}')
    result = command("simulate", written(text))
    assert result.exit_code == 2
    assert "may not contain" in result.stderr
    assert not marker.exists()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("n = ", "not valid TOML"),
        ("n = 20", "needs 'truth', 'candidates'"),
        (SMALL + "loses = 'log'", "no setting 'loses'. Did you mean 'losses'"),
        (SMALL + "prior = { kind = 'lasso' }", "kind must be one of"),
        (SMALL + "prior = { kind = 'normal', sd = 1 }", "Normal has no setting 'sd'"),
        (SMALL + "prior = { scale = 1 }", "prior must be one of"),
        (SMALL + "center = 'yes'", "true or false"),
        (SMALL + "methods = { a = { cv = 3 } }", "methods must hold"),
    ],
)
def test_a_faulty_file_gets_one_line(written, text, message):
    result = command("simulate", written(text))
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr


def test_the_example_prints_and_writes_its_results(tmp_path):
    options = ["--reps", 20, "--seed", 4, "--deciles", "x3", "--baseline", "stack"]
    shown = command("simulate", EXAMPLE, *options, "--out", tmp_path / "new")
    assert "Less that of stack" in shown.stdout
    assert "By decile of x3" in shown.stdout
    expected = mv.simulate(**read_study(EXAMPLE) | {"replications": 20, "random_state": 4}).risks
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "new" / "risks.csv"), expected)
    assert (tmp_path / "new" / "deciles_prediction.png").read_bytes().startswith(b"\x89PNG")
    members = json.loads(command("simulate", EXAMPLE, *options, "--json").stdout)
    assert list(members) == ["risks", "differences", "deciles"]
    pd.testing.assert_frame_equal(pd.DataFrame(members["risks"]), expected)


def test_reproduce_sets_published_values_beside_its_own(tmp_path):
    options = ["--only", "table_3", "--only", "table_8", "--reps", 30]
    result = command("reproduce", "clarke", *options, "--json", "--out", tmp_path)
    records = json.loads(result.stdout, parse_constant=pytest.fail)
    first = {"study": "table_3", "column": "M1", "method": "BMA", "published": 0.37}
    assert first.items() < records[0].items()
    assert records[0].keys() > {"risk", "se", "prediction_risk"}
    assert (records[5]["method"], records[5]["published"]) == ("CHOICE", None)
    text = (tmp_path / "table_3.md").read_text()
    assert all(part in text for part in ("[0.37]", "Less BMA's", "Prediction risk:"))
    assert (tmp_path / "table_8.png").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["reproduce", "breiman"], "'clarke', 'zulj'"),
        (["reproduce", "zulj", "--only", "table_3"], "'linear_g_prior'"),
        (["reproduce", "clarke", "--out", EXAMPLE], "cannot be a folder"),
        (["simulate", EXAMPLE, "--deciles", "x9"], "No truth has a term 'x9'"),
        (["simulate", "absent.toml"], "Cannot read"),
        (["simulate", EXAMPLE, "--baseline", "lasso"], "--baseline must be one of"),
    ],
)
def test_faulty_commands_are_refused_before_any_work(arguments, message):
    result = command(*arguments)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr
