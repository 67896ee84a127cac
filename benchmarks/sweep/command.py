"""Features of the command line, from the start of the process to its exit."""

import subprocess
import sys
from functools import partial

import pandas as pd

import modelavg as mv
from benchmarks.data import log_densities
from benchmarks.sweep.feature import (
    CANDIDATES,
    NEW_ROWS,
    REPLICATIONS,
    ROWS,
    SUBSETS,
    TERM_PAIRS,
    Case,
    Feature,
    Size,
)


def _run(case: Case, line: str) -> None:
    command = [sys.executable, "-m", "modelavg", *line.split()]
    done = subprocess.run(command, cwd=case.folder, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr.splitlines()[-1])


def _fit(verb: str, options: str = "", extension: str = "csv"):
    def prepare(case: Case):
        case.written(extension)
        return partial(_run, case, f"{verb} data.{extension} --target y {options}")

    return prepare


def _predict(options: str = ""):
    def prepare(case: Case):
        mv.bma("y ~ .", case.frame()).save(case.folder / "fit")
        case.written("csv", case.new())
        return partial(_run, case, f"predict fit data.csv {options}")

    return prepare


def _weights(case: Case):
    matrix = log_densities(case.number, case.size.rows, case.size.candidates)
    case.written("csv", pd.DataFrame(matrix).add_prefix("model"))
    return partial(_run, case, "weights data.csv --method log-score")


def _simulate(case: Case):
    study = f'truth = "y ~ x1 + x2"\ncandidates = "y ~ x1 + x2 + x3"\nn = {case.size.rows}\n'
    (case.folder / "study.toml").write_text(study)
    return partial(_run, case, f"simulate study.toml --reps {case.size.replications}")


def _reproduce(case: Case):
    return partial(_run, case, f"reproduce clarke --only table_3 --reps {case.size.replications}")


FEATURES = [
    Feature("modelavg bma, CSV", _fit("bma"), Size(20_000, 14), (ROWS, SUBSETS)),
    Feature(
        "modelavg bma, wide CSV", _fit("bma", "--models single"), Size(500, 200), (TERM_PAIRS,)
    ),
    Feature("modelavg bma, Excel", _fit("bma", extension="xlsx"), Size(1000, 10), (ROWS,)),
    Feature("modelavg bma, Parquet", _fit("bma", extension="parquet"), Size(100_000, 14), (ROWS,)),
    Feature("modelavg bma, Stata", _fit("bma", extension="dta"), Size(50_000, 14), (ROWS,)),
    Feature(
        "modelavg bma --report --save",
        _fit("bma", "--report page.html --save fit"),
        Size(2000, 12),
        (ROWS,),
    ),
    Feature("modelavg stack", _fit("stack"), Size(1000, 10), (ROWS, SUBSETS)),
    Feature("modelavg compare", _fit("compare"), Size(200, 6), (ROWS,)),
    Feature("modelavg predict", _predict(), Size(500, 10, new_rows=20_000), (NEW_ROWS,)),
    Feature(
        "modelavg predict --interval",
        _predict("--interval"),
        Size(500, 10, new_rows=200),
        (NEW_ROWS,),
    ),
    Feature("modelavg weights", _weights, Size(5000, 0, 20), (ROWS, CANDIDATES)),
    Feature("modelavg simulate", _simulate, Size(100, replications=1000), (ROWS, REPLICATIONS)),
    Feature("modelavg reproduce", _reproduce, Size(replications=1000), (REPLICATIONS,)),
]
