"""The page of an average."""

from __future__ import annotations

import os
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from modelavg._errors import InputError
from modelavg._files import check_writable
from modelavg.plots import draw
from modelavg.plots.terms import is_stack
from modelavg.report import findings
from modelavg.report.page import Chapter, Code, Finding, Picture, picture, write_page
from modelavg.result.layout import Section, Table

if TYPE_CHECKING:
    from modelavg.result.average import Average

_MOST_COLUMNS = 100
_JOINT_TERMS = 15
_CAPTIONS = {
    "inclusion": "Darker bars pass the dashed line: models with over half the weight hold them.",
    "coefficients": "Each is averaged over all models, counting as zero in those that lack it, and "
    "is scaled by its column's standard deviation so that sizes can be compared. Darker marks "
    "are terms with over half the weight.",
    "models": "Each column is a model, as wide as its weight. A coloured cell is a term that the "
    "model holds, with the sign of its coefficient.",
    "weights": "Each bar is one candidate.",
    "size": "The weight on the models with each number of terms.",
    "joint": "Each cell is the weight on the models that hold both terms. The diagonal is each "
    "term's own.",
    "residuals": "The line should stay near zero. A curve in it, or a lone far point, is something "
    "that the average misses.",
    "calibration": "Rows are grouped by their prediction. Points near the diagonal are good.",
    "convergence": "Chains that have settled agree, so their marks lie close to zero.",
    "trace": "Chains that have settled wander about one level, without drifting.",
}


def write(fit: Average, path: str | os.PathLike[str], data: Any = None, **by_row: Any) -> None:
    """Write the findings, tables, plots and settings of `fit`.

    With `data`, the page also shows how the fit does on those rows. `by_row` is their `offset`,
    `precision`, `counts` or `trials`, where those are not columns that the fit named.
    """
    check_writable(path)
    plot = partial(_plot, fit)
    on_rows: list[Section | Picture] = [] if data is None else [
        Section("", ["If these are the rows that were fitted, expect a worse fit to new rows."]),
        *(plot(kind, data=data, **by_row) for kind in ("residuals", "calibration")),
    ]  # fmt: skip
    summary, checks = fit.summary(), _checked(fit, data, by_row)
    sections = {section.heading: section for section in summary.sections}
    settings, notes = sections.pop(""), sections.pop("Notes", Section(""))
    heaviest = sections.pop("Heaviest models", Section(""))
    stand_ins = sections.pop("Terms that stand in for each other", Section(""))
    for replaced in ("Terms", "Checks"):
        sections.pop(replaced, None)

    found = [
        findings.about_method(fit),
        *(Finding("Note.", note) for note in notes.text),  # first, since some undo what follows
        *findings.about_terms(fit),
        *([findings.about_stand_ins(stand_ins.table.rows)] if stand_ins.table else []),
        *(Finding("Models.", text) for text in heaviest.text),
        *findings.about_search(fit),
        *findings.about_checks(checks),
    ]
    terms = _plots_of_terms(fit)
    models: list[Section | Picture] = []
    if heaviest.table:
        models = [Section("", table=heaviest.table), *_plots_of_models(fit)]
    chains = [] if fit.convergence is None else [plot("convergence"), plot("trace")]
    pairs = [stand_ins] if stand_ins.table else []
    chapters = [
        Chapter("Findings", found),
        Chapter("Terms", [*terms, _coefficients(fit), *pairs]),
        Chapter("Models", models),
        Chapter("Fit to the data", on_rows),
        Chapter("Checks", [_checks(checks), *sections.values(), *chains]),
        Chapter("Settings", [settings, *repeating(fit.call)]),
    ]
    write_page(path, summary.title, chapters)


def repeating(call: str) -> list[Section | Code]:
    text = "To repeat this, with the same table as data:"
    return [Section("", [text]), Code(["import modelavg as mv", "", f"result = {call}"])]


def _plot(fit: Average, kind: str, **options: Any) -> Picture:
    return picture(draw, fit, kind, _CAPTIONS[kind], **options)


def _terms_vary(fit: Average) -> bool:
    return fit.models["terms"].nunique() > 1


def _plots_of_terms(fit: Average) -> Iterator[Picture]:
    if _terms_vary(fit):
        yield _plot(fit, "inclusion")
    if len(fit.term_weight):
        yield _plot(fit, "coefficients")


def _plots_of_models(fit: Average) -> Iterator[Picture]:
    if is_stack(fit) or not _terms_vary(fit):
        yield _plot(fit, "weights")
    if _terms_vary(fit):
        yield _plot(fit, "models")
        yield _plot(fit, "size")
        if not is_stack(fit) and len(fit.term_weight) > 1:
            yield _plot(fit, "joint", terms=_JOINT_TERMS)


def _coefficients(fit: Average) -> Section:
    coef, by_term = fit.coef, fit.term_weight.to_dict()
    weight = pd.Series(
        {column: by_term[term] for term, own in fit.term_columns.items() for column in own},
        dtype=float,
    ).reindex(coef.index)
    text = ["In the data's own units. They describe associations, which need not be causes."]
    if not is_stack(fit):
        coef = coef.join(fit.coef_interval().set_axis(["2.5%", "97.5%"], axis=1))
    shown = np.argsort(-weight.fillna(np.inf).to_numpy().round(9), kind="stable")[:_MOST_COLUMNS]
    if hidden := len(coef) - len(shown):
        text.append(f"The {hidden:,} columns with the least weight are not shown.")
    rows = [
        (name, "" if np.isnan(share) else f"{share:.3f}", *(f"{value:.4g}" for value in values))
        for share, (name, *values) in zip(
            weight.iloc[shown], coef.iloc[shown].itertuples(), strict=True
        )
    ]
    header = ("", "weight" if is_stack(fit) else "inclusion", *coef.columns)
    return Section("Coefficients", text, Table(header, rows, 1))


def _checked(fit: Average, data: Any, by_row: dict[str, Any]) -> pd.DataFrame:
    """The plots have read `data` by now, so it is refused only for not being the fitted rows."""
    try:
        return fit.checks(data, **by_row)
    except InputError:
        return fit.checks()


def _checks(checks: pd.DataFrame) -> Section:
    rows = [
        (name, "passed" if ok else "caution", detail, f"{value:.3g}", f"{limit:.3g}")
        for name, value, limit, ok, detail in checks[
            ["value", "limit", "ok", "detail"]
        ].itertuples()
    ]
    return Section("", table=Table(("check", "result", "detail", "value", "limit"), rows, 3))
