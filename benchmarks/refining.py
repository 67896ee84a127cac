"""Prediction risk of refine, beside BMA and stacking on the starting list, on Clarke's designs.

Covariates, noise and true coefficients are standard normal, as in Clarke (2003). Risk is the mean
squared distance from the true regression function on new rows. Every method has its defaults.
"""

import sys
from dataclasses import dataclass
from functools import partial
from itertools import combinations

import numpy as np
import pandas as pd

import modelavg as mv
from benchmarks import studies
from modelavg.design.build import build_design

_NEW_ROWS = 2000


@dataclass(frozen=True)
class Setting:
    name: str
    n: int
    truth: str
    models: str
    """Separated by semicolons. In both, "ab" is a product and "aa" a square; see `_term`."""


def _term(code: str) -> str:
    name, _, power = code.partition("^")
    if power == "+":
        return f"maximum({name}, 0)"
    if power:
        return f"I(sign({name}) * abs({name})**{power})"
    return f"I({name[0]}**2)" if name == 2 * name[0] else ":".join(name)


def _formula(codes: str) -> str:
    return "y ~ " + " + ".join(map(_term, codes.split()))


def _settings() -> list[Setting]:
    triangle = "a b c; d e f; g h i"
    dense = [" ".join(x * (1 + (x == squared)) for x in "abcde") for squared in "abcde"]
    brackets = ["a b^0.5; a bb", "a^0.5 b; aa b"]
    second_order = {
        "M1": "aa bb cc ab bc a b c; aa bb ab bc ac a b c; aa bb cc ab ac a b abc; "
        "aa bb cc ac bc a c abc; aa cc ab bc ac a b abc; bb cc ab bc ac a c abc",
        "M2": "cc ab bc ac a b; aa ab bc ac a abc; aa bb cc ab a b; aa bb cc ac a abc; "
        "bb cc ab bc a b; aa cc ac ab b c",
        "M3": "aa bb cc a; ab bc ac a; bb cc ab a; aa bb bc abc; cc ab bc a; bb ab ac b",
    }
    sensitive = {
        "M1": "a b c; aa bb cc; ab; bc; ac",
        "M2": "a b c aa; a b c bb; a b c cc; a b c; aa bb cc ab bc ac",
    }
    subsets = "; ".join(" ".join(s) for k in range(1, 5) for s in combinations("abcd", k))
    truths = {"A": "a b c", "B": "a b d g", "C": "a b d j", "D": "a b j k"}
    extras = {"DGM1": "", "DGM2": "ab", "DGM3": "aa", "DGM4": "ab aa"}
    deviations = {8: "a b aa", 9: "a a^0.5", 10: "a b ab", 11: "a b^+"}
    return [
        *(Setting(f"Table 1, {key}", 100, truth, triangle) for key, truth in truths.items()),
        *(Setting(f"Table 3, M{k - 2}", 50, "a b c d e", "; ".join(dense[:k])) for k in (3, 4, 5)),
        Setting("Table 4, M1", 50, "a b", brackets[0]),
        Setting("Table 4, M3", 50, "a b", "; ".join(brackets)),
        *(Setting(f"Table 5, {k}", 100, "aa bb cc ab bc ac", m) for k, m in second_order.items()),
        *(Setting(f"Table 6, {key}", 100, "a b c", m) for key, m in sensitive.items()),
        *(Setting(f"Table 6, {k}, bent", 50, "a b^0.8 c^1.2", m) for k, m in sensitive.items()),
        *(Setting(f"Table 7, {key}", 50, f"a b c d {x}", subsets) for key, x in extras.items()),
        *(Setting(f"Table {key}", 50, truth, subsets) for key, truth in deviations.items()),
    ]


def _risks(setting: Setting, rng: np.random.Generator) -> list[float]:
    rows = pd.DataFrame(rng.normal(size=(setting.n + _NEW_ROWS, 12)), columns=list("abcdefghijky"))
    x = build_design(_formula(setting.truth), rows)[0].sample.x
    mean = rng.normal() + x @ rng.normal(size=x.shape[1])
    rows["y"] += mean
    train, new = rows[: setting.n], rows[setting.n :]
    formulas = [_formula(model) for model in setting.models.split(";")]
    fits = (method(formulas, train, n_jobs=1) for method in (mv.bma, mv.stack, mv.refine))
    return [float(np.mean((fit.predict(new) - mean[setting.n :]) ** 2)) for fit in fits]


def _is_on_list(setting: Setting) -> bool:
    return set(setting.truth.split()) in [set(m.split()) for m in setting.models.split(";")]


def main() -> int:
    chosen = studies.options("refining", __doc__, runs=300)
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
