"""The options that verbs share, in groups. `None` stands for an option that was not given."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass
from typing import Annotated, Any

import typer


def option(metavar: str, text: str, *flags: str, least: int | None = None) -> Any:
    return typer.Option(*flags, metavar=metavar, help=text, min=least, show_default=False)


def switch(flag: str, text: str) -> Any:
    return typer.Option(flag, help=text)


@dataclass(frozen=True)
class Source:
    """Where the table is, and how it is written."""

    file: Annotated[
        str,
        typer.Argument(
            metavar="FILE",
            help="A CSV, TSV, Excel, Parquet or Stata file, - for standard input, or the bundled "
            "data: uscrime.",
        ),
    ]
    format: Annotated[
        str | None,
        option("NAME", "csv, tsv, excel, parquet or stata: by the file's extension, or else csv."),
    ] = None
    sep: Annotated[str | None, option("CHAR", "What separates cells, such as ';' or tab.")] = None
    decimal: Annotated[str | None, option("CHAR", "The decimal mark: '.' by default.")] = None
    thousands: Annotated[str | None, option("CHAR", "What groups digits, if anything.")] = None
    encoding: Annotated[str, option("NAME", "utf-8 by default; or cp1252, utf-16, ...")] = "utf-8"
    sheet: Annotated[
        str | None, option("NAME", "A sheet's name, or its number from 1: the first by default.")
    ] = None
    skip_rows: Annotated[int, option("N", "Rows to skip above the header.", least=0)] = 0
    skip_units: Annotated[int, option("N", "Rows to skip below the header.", least=0)] = 0
    skip_footer: Annotated[
        int | None, option("N", "Rows to skip at the end, blank ones aside.", least=0)
    ] = None
    na: Annotated[
        list[str] | None,
        option("TEXT", "A cell that means missing; repeatable. '' keeps labels such as NA."),
    ] = None
    row_names: Annotated[
        bool, switch("--row-names", "Rows start with a name that the header has no cell for.")
    ] = False
    pad_rows: Annotated[
        bool, switch("--pad-rows", "The cells that a short row lacks are missing values.")
    ] = False
    merge_labels: Annotated[
        bool, switch("--merge-labels", "Labels that differ only in case or spacing are one.")
    ] = False

    @property
    def decimal_mark(self) -> str:
        return self.decimal or "."


Counts = Annotated[str | None, option("COLUMN", "How many times each row occurs.")]
Seed = Annotated[
    int | None, option("N", "The seed of any random choice: 0 by default.", "--seed", least=0)
]
Jobs = Annotated[int | None, option("N", "Threads: all cores by default.", "--jobs")]
Progress = Annotated[
    bool | None,
    typer.Option(help="A bar for long jobs: by default, on a terminal.", show_default=False),
]
Drop = Annotated[list[str] | None, option("COLUMN", "A column to leave out; repeatable.")]


@dataclass(frozen=True)
class Columns:
    """The part that each column plays."""

    target: Annotated[
        str | None, option("COLUMN", "The response; every other column is a candidate term.")
    ] = None
    formula: Annotated[
        list[str] | None,
        option("TEXT", "Instead of --target, such as 'y ~ a * b'. Repeat it for a list of models."),
    ] = None
    drop: Drop = None
    factor: Annotated[
        list[str] | None, option("COLUMN", "Holds labels, however they look; repeatable.")
    ] = None
    numeric: Annotated[
        list[str] | None, option("COLUMN", "Holds quantities, not codes; repeatable.")
    ] = None


@dataclass(frozen=True)
class Fitting:
    """The keywords that `bma`, `stack` and `compare` share, under the library's names."""

    family: Annotated[
        str | None, option("NAME", "gaussian (the default), binomial or poisson.")
    ] = None
    models: Annotated[
        str | None, option("NAME", "all subsets (the default), nested, full or single.")
    ] = None
    prior: Annotated[
        list[str] | None,
        option(
            "PRIOR",
            "On the coefficients; repeatable. zellner-siow, g[:G], benchmark, hyper-g[:A], "
            "hyper-g/n, robust, eb-local, normal[:SCALE] or student-t:DF:SCALE; for bma also "
            "bic, aic or aicc; for stack also flat.",
            "--prior",
        ),
    ] = None
    always: Annotated[list[str] | None, option("TERM", "A term in every model; repeatable.")] = None
    max_terms: Annotated[int | None, option("N", "The most terms in a model.")] = None
    precision: Annotated[str | None, option("COLUMN", "Each row's inverse noise variance.")] = None
    counts: Counts = None
    offset: Annotated[str | None, option("COLUMN", "A known part of the linear predictor.")] = None
    trials: Annotated[
        str | None, option("COLUMN", "Binomial: each row's trials, or one number for all.")
    ] = None
    positive: Annotated[str | None, option("LABEL", "Binomial: the label that counts as 1.")] = None
    missing: Annotated[
        str | None, option("NAME", "drop incomplete rows (the default), or raise an error.")
    ] = None
    n_jobs: Jobs = None
    random_state: Seed = None
    progress: Progress = None


Json = Annotated[bool, switch("--json", "Print JSON, for programs.")]


@dataclass(frozen=True)
class Output:
    json: Json = False
    report: Annotated[str | None, option("PATH", "Write a self-contained HTML report.")] = None
    save: Annotated[
        str | None,
        option("PATH", "Save the fit, for `modelavg predict`. A stack's file holds its rows too."),
    ] = None


Constraint = Annotated[
    str | None,
    option(
        "NAME", "On the weights: simplex (the default), none, sum-to-one, truncated or nonnegative."
    ),
]
ModelPrior = Annotated[
    str | None,
    option(
        "PRIOR",
        "beta-binomial[:A:B] (the default), uniform (the default for several formulas), "
        "bernoulli:P or dilution[:POWER].",
    ),
]
Groups = Annotated[str | None, option("COLUMN", "Rows of one group are held out together.")]


@dataclass(frozen=True)
class Searching:
    search: Annotated[str | None, option("NAME", "auto (the default), exact or mcmc.")] = None
    tolerance: Annotated[
        float | None, option("P", "Exact: the most probability that skipped models may hold.")
    ] = None
    checkpoint: Annotated[
        str | None, option("PATH", "Exact: keep progress here, and resume from it.")
    ] = None
    mc_error: Annotated[
        float | None, option("SE", "MCMC: the error of inclusion probabilities to reach.")
    ] = None
    chains: Annotated[int | None, option("N", "MCMC: the number of chains.")] = None
    max_steps: Annotated[int | None, option("N", "MCMC: the most steps in all.")] = None
    device: Annotated[str | None, option("NAME", "cpu (the default) or cuda.")] = None


@dataclass(frozen=True)
class Predicting:
    interval: Annotated[bool, switch("--interval", "Add sd, lower and upper.")] = False
    level: Annotated[float | None, option("P", "The interval's level: 0.95 by default.")] = None
    kind: Annotated[
        str | None,
        option("NAME", "What the interval is for: a new observation, the mean or the link."),
    ] = None
    keep: Annotated[
        list[str] | None, option("COLUMN", "A column of FILE to copy to the output; repeatable.")
    ] = None
    offset: Annotated[str | None, option("COLUMN", "Or a number. By default as in the fit.")] = None
    precision: Annotated[str | None, option("COLUMN", "Likewise, for a Gaussian interval.")] = None
    trials: Annotated[str | None, option("COLUMN", "Likewise, for a binomial interval.")] = None


@dataclass(frozen=True)
class Weighing:
    target: Annotated[
        str | None, option("COLUMN", "The observed values, where the others hold predictions.")
    ] = None
    method: Annotated[
        str | None,
        option(
            "NAME",
            "least-squares (the default); or for log densities, log-score or pseudo-bma.",
        ),
    ] = None
    constraint: Constraint = None
    bootstrap: Annotated[
        bool | None,
        typer.Option(help="pseudo-bma: allow for noise, as by default.", show_default=False),
    ] = None
    counts: Counts = None
    drop: Drop = None
    random_state: Seed = None


def with_option_groups(verb: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the fields of each dataclass parameter, and hand the verb the dataclass."""
    own = inspect.signature(verb).parameters
    groups: dict[str, Any] = {
        name: each.annotation for name, each in own.items() if is_dataclass(each.annotation)
    }
    flat = [
        parameter.replace(kind=parameter.KEYWORD_ONLY)
        for name, each in own.items()
        for parameter in (
            inspect.signature(groups[name]).parameters.values() if name in groups else [each]
        )
    ]

    @functools.wraps(verb)
    def command(**values: Any) -> None:
        for name, group in groups.items():
            values[name] = group(**{field.name: values.pop(field.name) for field in fields(group)})
        verb(**values)

    command.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    return command
