"""The options reach the library, and its result reaches the user."""

import math

import numpy as np
import pandas as pd
import pytest

import modelavg as mv
from modelavg.cli.arguments import prepare
from modelavg.cli.options import Columns, Fitting, Source
from modelavg.cli.priors import parse_model_prior, parse_prior
from modelavg.cli.results import _plain


def test_bundled_data_gives_the_librarys_summary(command):
    result = command("bma", "uscrime", "--target", "y")
    assert result.stdout == mv.bma("y ~ .", mv.datasets.uscrime()).summary() + "\n"
    assert result.stderr == "Read 47 rows and 16 columns from the bundled data set uscrime.\n"


def test_a_file_wins_over_bundled_data(fitted, shop, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shop.to_csv("uscrime", index=False)
    assert list(fitted("bma", "uscrime", "--target", "sales")["inclusion"]) == list(shop)[:-1]


@pytest.mark.parametrize(
    ("verb", "options", "keywords"),
    [
        ("bma", "", {}),
        ("bma", "--models nested --search exact", {"models": "nested"}),
        ("bma", "--prior g:100 --prior robust", {"prior": [mv.GPrior(100), "robust"]}),
        ("bma", "--model-prior bernoulli:0.2", {"model_prior": mv.Bernoulli(0.2)}),
        (
            "bma",
            "--always price --always promo --max-terms 3",
            {"always": ["price", "promo"], "max_terms": 3},
        ),
        ("bma", "--precision floors --offset price", {"precision": "floors", "offset": "price"}),
        ("bma", "--counts floors --jobs 1 --no-progress", {"counts": "floors"}),
        ("bma", "--tolerance 0.01", {"search": mv.Exact(tol=0.01)}),
        ("bma", "--search mcmc --seed 3", {"search": "mcmc", "random_state": 3}),
        ("bma", "--mc-error 0.05 --chains 4", {"search": mv.MCMC(mc_error=0.05, chains=4)}),
        ("stack", "", {}),
        ("stack", "--cv 3 --seed 7", {"cv": 3, "random_state": 7}),
        ("stack", "--cv loo --groups floors", {"groups": "floors"}),
        ("stack", "--search local", {"search": "local"}),
        ("stack", "--loss mallows", {"loss": "mallows"}),
        ("stack", "--constraint nonnegative", {"constraint": "nonnegative"}),
    ],
)
def test_json_holds_the_librarys_result(fitted, shop, verb, options, keywords):
    expected = getattr(mv, verb)("sales ~ .", shop, **keywords)
    got = fitted(verb, "-", "--target", "sales", *options.split(), text=shop.to_csv(index=False))
    by_term = "inclusion" if verb == "bma" else "term_weight"
    assert list(got) == [by_term, "coef", "models", "diagnostics"]
    assert got[by_term] == pytest.approx(expected.term_weight.to_dict())
    pd.testing.assert_frame_equal(pd.DataFrame(got["coef"]).T, expected.coef)
    models = pd.DataFrame(got["models"])
    pd.testing.assert_frame_equal(models.assign(terms=models.terms.map(tuple)), expected.models)
    assert got["diagnostics"]["n_models"] == expected.diagnostics.n_models
    assert got["diagnostics"]["objective"] == pytest.approx(expected.diagnostics.objective)


def test_compare_gives_the_librarys_verdict(command, fitted, shop):
    methods = ["bma", "intercept", "sales ~ price"]
    expected = mv.compare("sales ~ .", shop, methods, cv=3, level=0.8, model_prior="uniform")
    options = ["compare", "-", "--target=sales", "--cv=3", "--level=0.8", "--model-prior=uniform"]
    options += [f"--method={method}" for method in methods]
    assert command(*options, text=shop.to_csv()).stdout == expected.summary() + "\n"
    got = fitted(*options, text=shop.to_csv())
    assert {name: row["loss"] for name, row in got["table"].items()} == pytest.approx(
        expected.table.loss.to_dict()
    )
    assert (got["verdict"], got["winner"]) == (expected.verdict, expected.winner)
    assert list(got["recommended"]["coef"]) == list(expected.recommended.coef.index)


def test_a_checkpoint_is_resumed_only_by_the_same_job(fitted, refusal, folder):
    job = ("bma", "uscrime", "--target", "y", "--checkpoint", "progress")
    assert fitted(*job) == fitted(*job)
    assert "of other data, settings" in refusal(*job, "--drop", "Time")


def test_a_sampler_that_stops_early_names_its_option(command):
    result = command("bma", "uscrime", "--target=y", "--mc-error=1e-6", "--max-steps=1000")
    assert "Raise --max-steps, or use --search 'exact'" in result.stderr


def test_repeated_formulas_are_the_list_of_models(fitted):
    got = fitted("bma", "uscrime", "--formula", "y ~ Po1 + Ineq", "--formula", "y ~ Time")
    assert [model["terms"] for model in got["models"]] == [["Po1", "Ineq"], ["Time"]]


@pytest.mark.parametrize("name", ["net pay (€)", "a`b", "1", "1/0", "[bold]y[/bold]"])
def test_target_is_any_name_and_stays_text(command, shop, name):
    text = shop.rename(columns={"sales": name}).to_csv(index=False)
    assert f" for {name}\n" in command("bma", "-", "--target", name, text=text).stdout


def test_names_cannot_steer_the_terminal(command, shop):
    text = shop.assign(**{"\x1b[2Jid": [f"shop {i}" for i in range(18)]}).to_csv(index=False)
    message = command("bma", "-", "--target", "sales", text=text).stderr
    assert "\\x1b[2Jid" in message
    assert "\x1b" not in message


def test_warnings_go_to_standard_error(command, shop):
    text = shop.assign(price=shop.price.mask(shop.index == 3)).to_csv(index=False)
    assert command("bma", "-", "--target", "sales", text=text).stderr.splitlines() == [
        "Read 18 rows and 6 columns from standard input, with text in 'region'.",
        "Warning: Dropped 1 row of 18 with missing values in 'price'.",
    ]


def test_json_has_no_nan_or_infinity():
    assert _plain({"a": (math.nan, np.float64("-inf"), np.int64(2))}) == {"a": [None, None, 2]}


def test_prior_forms():
    assert parse_prior("Hyper-g/n") == "hyper-g/n"
    assert parse_prior("hyper-g:4") == mv.HyperG(4)
    assert parse_prior("normal") == mv.Normal(1)
    assert parse_prior("normal:5e-1") == mv.Normal(0.5)
    assert parse_model_prior("uniform") == "uniform"
    assert parse_model_prior("beta-binomial:1:10") == mv.BetaBinomial(1, 10)
    assert parse_model_prior("dilution") == mv.Dilution()
    assert parse_model_prior("dilution:2") == mv.Dilution(2)


@pytest.mark.parametrize(
    ("labels", "given", "passed"),
    [
        ("no yes", {"positive": "no"}, {"positive": "no"}),
        ("1 2", {"positive": "1"}, {"positive": 1}),
        ("0.5 1.5", {"positive": "0.50"}, {"positive": 0.5}),
        ("TRUE FALSE", {"positive": "false"}, {"positive": False}),
        ("true other", {"positive": "true"}, {"positive": "true"}),
        ("1 2", {"trials": "x"}, {"trials": "x"}),
        ("1 2", {"trials": "5"}, {"trials": 5}),
    ],
)
def test_only_given_options_are_passed_on_in_the_columns_type(tmp_path, labels, given, passed):
    path = tmp_path / "two.csv"
    path.write_text("x,y\n3,{}\n4,{}\n".format(*labels.split()))
    job = prepare(Source(str(path)), Columns(target="y"), Fitting(**given), cv=None)
    assert job.keywords == passed


@pytest.mark.parametrize("verb", ["bma", "stack"])
@pytest.mark.parametrize(
    ("options", "keywords"),
    [
        ("--family poisson --target sold", {"family": "poisson"}),
        ("--family binomial --target sold --trials 9", {"family": "binomial", "trials": 9}),
        ("--family binomial --target sold --trials n", {"family": "binomial", "trials": "n"}),
        ("--family binomial --target kind --positive a", {"family": "binomial", "positive": "a"}),
        ("--target sold --prior student-t:3:0.5", {"prior": mv.StudentT(3, 0.5)}),
    ],
)
def test_families_and_their_options(fitted, verb, options, keywords):
    rng = np.random.default_rng(1)
    price = rng.normal(size=40).round(2)
    sold = rng.binomial(9, 1 / (1 + np.exp(price)))
    kind = np.where(price + rng.normal(size=40) > 0, "a", "b")
    frame = pd.DataFrame({"price": price, "n": np.tile([9, 12], 20), "sold": sold, "kind": kind})
    expected = getattr(mv, verb)(f"{options.split('--target ')[1][:4]} ~ .", frame, **keywords)
    got = fitted(verb, "-", *options.split(), text=frame.to_csv(index=False))
    pd.testing.assert_frame_equal(pd.DataFrame(got["coef"]).T, expected.coef)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("bma uscrime", "either --target COLUMN or --formula"),
        ("bma uscrime --target y --formula y~M", "either --target COLUMN or --formula"),
        ("bma absent.csv --target y", "Cannot read 'absent.csv': No such file"),
        ("bma uscrime --target Y", "Did you mean 'y'?"),
        ("bma uscrime --target max_terms", "no column 'max_terms'"),
        ("bma uscrime --target y --counts n", "--counts 'n' is not a column"),
        ("bma uscrime --target y --jobs 0", "--jobs must be"),
        ("bma uscrime --target y --prior g:1+1", "--prior g:G takes numbers; got 'g:1+1'"),
        ("bma uscrime --target y --prior g:nan", "must be a number above"),
        ("bma uscrime --target y --prior student-t:3", "'student-t:DF:SCALE'; got 'student-t:3'"),
        ("bma uscrime --target y --model-prior bernoulli", "'bernoulli:P'"),
        ("bma uscrime --target y --device tpu", "--device must be one of 'cpu', 'cuda'"),
        ("bma uscrime --target y --tolerance 2", "--tolerance must be at least 0"),
        ("bma uscrime --target y --search mcmc --tolerance 0", "for an exact search"),
        ("bma uscrime --target y --search exact --chains 4", "are for MCMC"),
        ("stack uscrime --target y --cv 100", "from 2 to the 47 rows"),
        ("stack uscrime --target y --device cpu", "No such option"),
    ],
)
def test_bad_arguments(refusal, arguments, message):
    assert message in refusal(*arguments.split())
