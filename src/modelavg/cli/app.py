"""The verbs. The library is imported only once one of them runs, so that help is quick."""

from typing import Annotated

import typer

import modelavg
from modelavg.cli.messages import reporting
from modelavg.cli.options import (
    Columns,
    Constraint,
    Fitting,
    Json,
    Output,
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
    source: Source,
    columns: Columns,
    fitting: Fitting,
    output: Output,
    model_prior: Annotated[
        str | None,
        option(
            "PRIOR",
            "beta-binomial[:A:B] (the default), uniform (the default for several formulas), "
            "bernoulli:P or dilution[:POWER].",
        ),
    ] = None,
    search: Annotated[
        str | None, option("NAME", "auto (the default), or exact to allow a longer job.")
    ] = None,
) -> None:
    """Weight regressions by their posterior probability.

    \b
    Examples:
      modelavg bma uscrime --target y
      modelavg bma uscrime --target y --prior g:100 --model-prior uniform --json
      modelavg bma sales.csv --formula "sales ~ . - id" --always price
    """
    with reporting():
        from modelavg.cli.fit import prepare
        from modelavg.cli.priors import parse_model_prior
        from modelavg.cli.results import show_average

        on_models = None if model_prior is None else parse_model_prior(model_prior)
        job = prepare(source, columns, fitting, model_prior=on_models, search=search)
        show_average(job.run(modelavg.bma), output)


@app.command()
@with_option_groups
def stack(
    source: Source,
    columns: Columns,
    fitting: Fitting,
    output: Output,
    loss: Annotated[str | None, option("NAME", "squared (the default), log or mallows.")] = None,
    constraint: Constraint = None,
    cv: Annotated[
        str | None, option("loo|FOLDS", "Leave one out (the default), or a number of folds.")
    ] = None,
    groups: Annotated[
        str | None, option("COLUMN", "Rows of one group are held out together.")
    ] = None,
) -> None:
    """Weight regressions so as to predict held-out rows best.

    \b
    Examples:
      modelavg stack uscrime --target y
      modelavg stack uscrime --formula "y ~ Po1 + Ineq" --formula "y ~ Ed + Prob"
      modelavg stack sales.csv --target sales --cv 5 --groups shop
    """
    with reporting():
        from modelavg.cli.fit import prepare
        from modelavg.cli.results import show_average

        own = {"loss": loss, "constraint": constraint, "cv": _folds(cv), "groups": groups}
        show_average(prepare(source, columns, fitting, **own).run(modelavg.stack), output)


@app.command()
@with_option_groups
def weights(source: Source, weighing: Weighing, json: Json = False) -> None:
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


def _folds(cv: str | None) -> str | int | None:
    return int(cv) if cv and cv.isdecimal() else cv
