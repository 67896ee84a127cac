"""The options that verbs share, in groups. `None` stands for an option that was not given."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass
from typing import Annotated, Any

import typer


def option(metavar: str, text: str, *flags: str, least: int | None = None) -> Any:
    return typer.Option(*flags, metavar=metavar, help=text, min=least, show_default=False)


@dataclass(frozen=True)
class Source:
    """Where the table is, and how it is written."""

    file: Annotated[
        str,
        typer.Argument(
            metavar="FILE", help="A CSV file, - for standard input, or the bundled data: uscrime."
        ),
    ]
    sep: Annotated[str, option("CHAR", "What separates cells: ',' by default; or 'tab'.")] = ","
    decimal: Annotated[str, option("CHAR", "The decimal mark: '.' by default.")] = "."
    thousands: Annotated[str | None, option("CHAR", "What groups digits, if anything.")] = None
    encoding: Annotated[str, option("NAME", "utf-8 by default; or cp1252, utf-16, ...")] = "utf-8"
    skip_rows: Annotated[int, option("N", "Rows to skip above the header.", least=0)] = 0
    skip_footer: Annotated[
        int | None, option("N", "Rows to skip at the end, blank ones aside.", least=0)
    ] = None
    na: Annotated[
        list[str] | None,
        option("TEXT", "A cell that means missing; repeatable. '' keeps labels such as NA."),
    ] = None


@dataclass(frozen=True)
class Fitting:
    """The formula, and then the keywords of both `bma` and `stack`, under the library's names."""

    target: Annotated[
        str | None, option("COLUMN", "The response; every other column is a candidate term.")
    ] = None
    formula: Annotated[
        list[str] | None,
        option("TEXT", "Instead of --target, such as 'y ~ a * b'. Repeat it for a list of models."),
    ] = None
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
    counts: Annotated[str | None, option("COLUMN", "How many times each row occurs.")] = None
    offset: Annotated[str | None, option("COLUMN", "A known part of the linear predictor.")] = None
    trials: Annotated[
        str | None, option("COLUMN", "Binomial: each row's trials, or one number for all.")
    ] = None
    positive: Annotated[str | None, option("LABEL", "Binomial: the label that counts as 1.")] = None
    missing: Annotated[
        str | None, option("NAME", "drop incomplete rows (the default), or raise an error.")
    ] = None
    n_jobs: Annotated[int | None, option("N", "Threads: all cores by default.", "--jobs")] = None
    random_state: Annotated[
        int | None, option("N", "The seed of any random choice: 0 by default.", "--seed", least=0)
    ] = None
    progress: Annotated[
        bool | None,
        typer.Option(help="A bar for long jobs: by default, on a terminal.", show_default=False),
    ] = None


@dataclass(frozen=True)
class Output:
    json: Annotated[bool, typer.Option("--json", help="Print JSON instead of the summary.")] = False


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
