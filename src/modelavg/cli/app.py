"""The verbs. The library is imported only once one of them runs, so that help is quick."""

from typing import Annotated, Any

import typer

import modelavg
from modelavg.cli import studies
from modelavg.cli.messages import reporting
from modelavg.cli.options import (
    Columns,
    Constraint,
    Fitting,
    Groups,
    Json,
    ModelPrior,
    Output,
    Predicting,
    Searching,
    Source,
    Weighing,
    option,
    with_option_groups,
)

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"modelavg {modelavg.__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool,
        typer.Option("--version", help="Show the version.", callback=_show_version, is_eager=True),
    ] = False,
) -> None:
    """Model averaging for regression.

    \b
    Examples:
      modelavg bma uscrime --target y
      modelavg stack sales.csv --formula "log(sales) ~ price * region"
    """


@app.command()
@with_option_groups
def bma(
    *,
    columns: Columns,
    output: Output,
    fitting: Fitting,
    model_prior: ModelPrior = None,
    searching: Searching,
    source: Source,
) -> None:
    """Weight regressions by their posterior probability.

    \b
    Examples:
      modelavg bma uscrime --target y
      modelavg bma uscrime --target y --prior g:100 --model-prior uniform --json
      modelavg bma sales.csv --formula "sales ~ . - id" --always price
      modelavg bma sales.xlsx --target sales --report sales.html --save sales.fit
    """
    with reporting():
        from modelavg.cli.fit import fit
        from modelavg.cli.search import parse_search

        own: dict[str, Any] = {"search": parse_search(searching), "device": searching.device}
        own |= {"model_prior": model_prior}
        fit("bma", source, columns, fitting, output, searching.checkpoint, **own)


@app.command()
@with_option_groups
def stack(
    *,
    columns: Columns,
    output: Output,
    fitting: Fitting,
    loss: Annotated[str | None, option("NAME", "squared (the default), log or mallows.")] = None,
    constraint: Constraint = None,
    cv: Annotated[
        str | None, option("loo|FOLDS", "Leave one out (the default), or a number of folds.")
    ] = None,
    groups: Groups = None,
    search: Annotated[str | None, option("NAME", "auto (the default), exact or local.")] = None,
    source: Source,
) -> None:
    """Weight regressions so as to predict held-out rows best.

    \b
    Examples:
      modelavg stack uscrime --target y
      modelavg stack uscrime --formula "y ~ Po1 + Ineq" --formula "y ~ Ed + Prob"
      modelavg stack sales.csv --target sales --cv 5 --groups shop
    """
    with reporting():
        from modelavg.cli.fit import fit

        own: dict[str, Any] = {"loss": loss, "constraint": constraint, "cv": cv, "groups": groups}
        fit("stack", source, columns, fitting, output, **own | {"search": search})


@app.command()
@with_option_groups
def compare(
    *,
    columns: Columns,
    output: Output,
    fitting: Fitting,
    methods: Annotated[
        list[str] | None,
        option(
            "NAME",
            "Repeatable; one alone joins the defaults: bma-ridge, bma, stack, stack-log, ridge, "
            "best-bic, best-cv, equal, full and intercept. Also refine, stack-CONSTRAINT, or the "
            "formula of one model.",
            "--method",
        ),
    ] = None,
    cv: Annotated[
        str | None,
        option("FOLDS|loo|time", "The outer folds: 10 by default; time for rows in time order."),
    ] = None,
    groups: Groups = None,
    loss: Annotated[
        str | None, option("NAME", "squared, or for binomial and Poisson log (their default).")
    ] = None,
    level: Annotated[
        float | None, option("P", "Of the intervals whose coverage is shown: 0.9 by default.")
    ] = None,
    intervals: Annotated[
        bool | None,
        typer.Option(help="Check intervals: by default, where cheap.", show_default=False),
    ] = None,
    model_prior: ModelPrior = None,
    source: Source,
) -> None:
    """Find out which way to average predicts best.

    \b
    Examples:
      modelavg compare uscrime --target y
      modelavg compare sales.csv --target sales --method bma --method stack --cv time
    """
    with reporting():
        from modelavg.cli.fit import fit

        own: dict[str, Any] = {"methods": methods, "cv": cv, "groups": groups, "loss": loss}
        own |= {"level": level, "intervals": intervals, "model_prior": model_prior}
        fit("compare", source, columns, fitting, output, **own)


@app.command()
@with_option_groups
def predict(
    *,
    model: Annotated[str, typer.Argument(metavar="MODEL", help="A fit that --save wrote.")],
    predicting: Predicting,
    out: Annotated[
        str | None, option("PATH", "Write here, not to standard output.", "--out", "--output", "-o")
    ] = None,
    json: Json = False,
    source: Source,
) -> None:
    """Predict new rows from a saved fit.

    The output is CSV, with one row for each row of FILE.

    \b
    Examples:
      modelavg bma sales.csv --target sales --save sales.fit
      modelavg predict sales.fit new.csv --keep shop --interval --out forecast.csv
    """
    with reporting():
        from modelavg.cli.formats import check_not_misnamed
        from modelavg.cli.paths import check_outputs
        from modelavg.cli.predict import predictions
        from modelavg.cli.results import show_table

        check_outputs({"--out": out}, [model, source.file])
        if out is not None and not json:
            check_not_misnamed(out)
        show_table(predictions(modelavg.load(model), source, predicting), json, out)


@app.command()
@with_option_groups
def weights(*, weighing: Weighing, json: Json = False, source: Source) -> None:
    """Weight any models, from their held-out predictions.

    FILE has a row for each observation, and a column of predictions or log densities for each
    model.

    \b
    Examples:
      modelavg weights held_out.csv --target y
      modelavg weights log_densities.csv --method log-score --json
    """
    with reporting():
        from modelavg.cli.results import show_weights
        from modelavg.cli.weights import weigh

        show_weights(weigh(source, weighing), json)


app.command()(studies.simulate)
app.command(short_help="Rerun the simulation studies of two papers.")(studies.reproduce)
