"""The verbs `simulate` and `reproduce`."""

import io
from pathlib import Path
from typing import Annotated, Any

import typer

from modelavg._errors import InputError, check_choice
from modelavg._files import check_writable, write_atomically
from modelavg.cli.messages import reporting, tell
from modelavg.cli.options import Jobs, Json, Progress, Seed, option

Replications = Annotated[
    int | None, option("N", "Replications, instead of the study's own.", "--reps", least=2)
]
Folder = Annotated[str | None, option("DIR", "Write tables and figures here.", "--out")]


def simulate(
    file: Annotated[str, typer.Argument(metavar="FILE", help="The study, in TOML.")],
    replications: Replications = None,
    seed: Seed = None,
    baseline: Annotated[
        str | None, option("METHOD", "What differences are from: the first method by default.")
    ] = None,
    deciles: Annotated[
        str | None, option("TERM", "Also give risks by decile of this true coefficient.")
    ] = None,
    folder: Folder = None,
    json: Json = False,
    jobs: Jobs = None,
    progress: Progress = None,
) -> None:
    """Measure the risks of methods on data from a known truth.

    \b
    Examples:
      modelavg simulate examples/study.toml
      modelavg simulate study.toml --reps 10000 --deciles x2 --out results
    """
    with reporting(as_options=False):  # a study file's keys are the library's keywords
        from modelavg import simulation
        from modelavg.cli.results import show_json, show_table
        from modelavg.simulation.methods import DEFAULT, resolve_methods
        from modelavg.simulation.study_file import read_study

        declared = read_study(file) | _given(replications, seed, jobs, progress)
        if baseline is not None:
            check_choice("--baseline", baseline, resolve_methods(declared.get("methods", DEFAULT)))
        out = _prepared(folder, "risks.csv")
        if deciles is not None:  # a short trial, so that a wrong term costs no long run
            simulation.simulate(**declared | _given(20, seed, jobs, False)).deciles(deciles)
        study = simulation.simulate(**declared)
        tables = {"risks": study.risks, "differences": study.differences(baseline)}
        if deciles is not None:
            tables["deciles"] = study.deciles(deciles, baseline)
        if json:
            show_json({name: table.to_dict("records") for name, table in tables.items()})
        else:
            print(study.summary(baseline, deciles), flush=True)
        for kind, table in tables.items() if out else ():
            show_table(table, False, f"{out}/{kind}.csv")
            if kind != "risks" and tables["differences"].empty:
                continue  # the other plots compare methods
            for loss in table.loss.unique():
                ax = study.plot(kind, _axes(), loss=loss, baseline=baseline, term=deciles)
                _save_figure(ax, f"{out}/{kind}_{loss}.png")


def reproduce(
    paper: Annotated[str, typer.Argument(metavar="PAPER", help="clarke or zulj.")],
    only: Annotated[
        list[str] | None, option("STUDY", "Such as table_3 or linear_g_prior; repeatable.")
    ] = None,
    replications: Replications = None,
    seed: Seed = None,
    folder: Folder = None,
    json: Json = False,
    jobs: Jobs = None,
    progress: Progress = None,
) -> None:
    """Rerun the studies of Clarke (2003) or Zulj, Jin and Magnusson (2024).

    \b
    Examples:
      modelavg reproduce clarke --only table_3
      modelavg reproduce zulj --reps 200 --out results
    """
    with reporting():
        from modelavg.cli.results import show_json, show_table
        from modelavg.simulation.papers import PAPERS, reproductions
        from modelavg.simulation.papers.tables import as_markdown

        check_choice("PAPER", paper, PAPERS)
        for name in only or ():
            check_choice("--only", name, PAPERS[paper])
        out, found = _prepared(folder, f"{paper}.md"), []
        # Each study is shown and saved as it ends, so that an interrupted run keeps it.
        for study, records in reproductions(
            paper, only, **_given(replications, seed, jobs, progress)
        ):
            name, text = records.study.iloc[0], as_markdown(study, records)
            found += records.to_dict("records")
            if not json:
                print(text, flush=True)
            if out:
                show_table(records, False, f"{out}/{name}.csv")
                write_atomically(f"{out}/{name}.md", text)
            if out and study.along:
                from modelavg.plots.studies import draw_reproduction

                figure = (study.along, study.lines, study.title, study.measure)
                _save_figure(draw_reproduction(records, *figure, _axes()), f"{out}/{name}.png")
        if json:
            show_json(found)


def _given(*values: Any) -> dict[str, Any]:
    pairs = zip(("replications", "random_state", "n_jobs", "progress"), values, strict=True)
    return {keyword: value for keyword, value in pairs if value is not None}


def _prepared(folder: str | None, probe: str) -> Path | None:
    """Fails now, and not after the work."""
    if folder is None:
        return None
    path = Path(folder).expanduser()
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"--out {folder!r} cannot be a folder: {error.strerror}.") from error
    check_writable(path / probe)
    return path


def _axes() -> Any:
    from modelavg.plots.style import blank_axes

    return blank_axes()


def _save_figure(ax: Any, path: str) -> None:
    image = io.BytesIO()
    ax.figure.savefig(image, format="png", dpi=110)
    write_atomically(path, image.getvalue())
    tell(f"Wrote {path}.")
