"""Prediction risk of refine, beside BMA and stacking on the starting list, on Clarke's designs.

Covariates, noise and true coefficients are standard normal, as in Clarke (2003). Risk is the mean
squared distance from the true regression function on new rows. Every method has its defaults.
"""

import sys
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

import modelavg as mv
from benchmarks import studies
from modelavg.design.build import build_design
from modelavg.simulation.papers import clarke

_NEW_ROWS = 2000
_COLUMNS = [*(f"x{number}" for number in range(1, 12)), "y"]


@dataclass(frozen=True)
class Setting:
    name: str
    n: int
    truth: str
    models: list[str]


def _settings() -> list[Setting]:
    three, four = "x1 + x2 + x3", "x1 + x2 + x3 + x4"
    corners = {"A": "x3", "B": "x4 + x7", "C": "x4 + x10", "D": "x10 + x11"}
    bent = "x1 + I(sign(x2) * abs(x2)**0.8) + I(sign(x3) * abs(x3)**1.2)"
    extras = {"1": "", "2": " + x1:x2", "3": " + I(x1**2)", "4": " + x1:x2 + I(x1**2)"}
    deviants = {
        "8, a square": "x2 + I(x1**2)",
        "9, a signed root": "I(sign(x1) * abs(x1)**0.5)",
        "10, a product": "x2 + x1:x2",
        "11, a truncation": "maximum(x2, 0)",
    }
    rows = [
        *((f"1, {key}", 100, f"x1 + x2 + {x}", clarke.TRIANGLE) for key, x in corners.items()),
        *((f"3, M{k - 2}", 50, clarke.LINEAR, clarke.DENSE[:k]) for k in (3, 4, 5)),
        ("4, M1", 50, "x1 + x2", clarke.BRACKETS[:2]),
        ("4, M3", 50, "x1 + x2", clarke.BRACKETS),
        *((f"5, {key}", 100, clarke.SECOND_ORDER, m) for key, m in clarke.COMPLEX.items()),
        *((f"6, {key}", 100, three, m) for key, m in clarke.SENSITIVE.items()),
        *((f"6, {key}, other powers", 50, bent, m) for key, m in clarke.SENSITIVE.items()),
        *((f"7, DGM {key}", 50, four + x, clarke.SUBSETS) for key, x in extras.items()),
        *((key, 50, f"x1 + {x}", clarke.SUBSETS) for key, x in deviants.items()),
    ]
    return [Setting(f"Table {name}", *rest) for name, *rest in rows]


def _risks(setting: Setting, rng: np.random.Generator) -> list[float]:
    rows = pd.DataFrame(rng.normal(size=(setting.n + _NEW_ROWS, 12)), columns=_COLUMNS)
    x = build_design(f"y ~ {setting.truth}", rows)[0].sample.x
    mean = rng.normal() + x @ rng.normal(size=x.shape[1])
    rows["y"] += mean
    train, new = rows[: setting.n], rows[setting.n :]
    formulas = [f"y ~ {model}" for model in setting.models]
    fits = (method(formulas, train, n_jobs=1) for method in (mv.bma, mv.stack, mv.refine))
    return [float(np.mean((fit.predict(new) - mean[setting.n :]) ** 2)) for fit in fits]


def _is_on_list(setting: Setting) -> bool:
    return setting.truth in setting.models


def main() -> int:
    chosen = studies.options("refining", __doc__, runs=100)
    studies.print_header(
        "Design", "n", "Truth", "BMA", "Stack", "refine", "Less the better of the two", "Result"
    )
    missed = False
    for setting in sorted(_settings(), key=_is_on_list):
        if chosen.only not in setting.name:
            continue
        risks = studies.replicate(partial(_risks, setting), setting.name, chosen)
        rival = risks[:, risks[:, :2].mean(axis=0).argmin()]
        excess = risks[:, 2] - rival
        if abs(excess.mean()) < 2 * studies.standard_error(excess):
            result = "level"
        else:
            result = f"{excess.mean() / rival.mean():+.0%}"
        missed |= not _is_on_list(setting) and excess.mean() >= 0
        where = "on the list" if _is_on_list(setting) else "off"
        cells = [studies.with_error(column, ".3f") for column in risks.T]
        studies.print_row(
            [setting.name, setting.n, where, *cells, studies.with_error(excess, "+.3f"), result]
        )
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
