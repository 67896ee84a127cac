"""Reading a study from a TOML file, whose keys are the arguments of `simulate`."""

from __future__ import annotations

import inspect
import re
import tomllib
from collections.abc import Callable, Mapping
from itertools import product
from os import PathLike
from pathlib import Path
from typing import Any

from modelavg._errors import InputError, check_choice, listing
from modelavg.design.allowlist import require_safe
from modelavg.design.frames import suggest
from modelavg.priors.coefficients import GPrior, HyperG, Normal, StudentT
from modelavg.priors.models import Bernoulli, BetaBinomial, Dilution
from modelavg.simulation.checks import as_list
from modelavg.simulation.methods import BMA, Candidates, Stack
from modelavg.simulation.study import simulate
from modelavg.simulation.truth import Covariates, Decay, Mixture, Random, Truth

_PRIORS = {"g": GPrior, "hyper-g": HyperG, "normal": Normal, "student-t": StudentT}
_KINDS: dict[str, Callable[..., Any]] = {
    "random": Random,
    "decay": Decay,
    "bma": BMA,
    "stack": Stack,
    **_PRIORS,
    "beta-binomial": BetaBinomial,
    "bernoulli": Bernoulli,
    "dilution": Dilution,
}


def read_study(path: str | PathLike[str]) -> dict[str, Any]:
    """The keywords for `simulate`. The file's formulas can hold arithmetic, but no other code."""
    name = str(path)
    try:
        study = _declared(tomllib.loads(Path(path).read_text(encoding="utf-8-sig")))
        return _checked(study)
    except OSError as error:
        raise InputError(f"Cannot read {name!r}: {(error.strerror or '').lower()}.") from error
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{name!r} is not valid TOML: {error}.") from error
    except InputError as error:
        raise InputError(f"In {name!r}: {error}") from error


def _declared(value: Any) -> Any:
    """Each table with a `kind` becomes that object; a prior with a list of values, a grid."""
    if isinstance(value, list):
        items = [_declared(item) for item in value]
        grids = [
            isinstance(a, dict) and isinstance(b, list) for a, b in zip(value, items, strict=True)
        ]
        return [
            x for item, grid in zip(items, grids, strict=True) for x in (item if grid else [item])
        ]
    if not isinstance(value, dict):
        return value
    table = {key: _declared(item) for key, item in value.items()}
    if "kind" not in table:
        return table
    check_choice("kind", kind := table.pop("kind"), _KINDS)
    grid = {
        k: v for k, v in table.items() if kind in _PRIORS and k != "cov" and isinstance(v, list)
    }
    points = (dict(zip(grid, point, strict=True)) for point in product(*grid.values()))
    made = [_make(_KINDS[kind], table | point) for point in points]
    return made if grid else made[0]


def _checked(study: dict[str, Any]) -> dict[str, Any]:
    _check_keys(simulate, study)
    truths = _each(study, "truth", _truth)
    lists = _each(study, "candidates", _candidates)
    formulas = [each.formula for mixed in truths for each in mixed.truths]
    formulas += [formula for listed in lists for formula in as_list(listed.formula)]
    names = re.findall(r"\bx\d+\b", " ".join(formulas))
    if (given := study.get("covariates")) is not None:
        study["covariates"] = _make(
            Covariates, given if isinstance(given, dict) else {"names": given}
        )
        names = study["covariates"].names
    for formula in formulas:
        require_safe(formula, [*names, "y"])
    return study


def _each(study: dict[str, Any], key: str, read: Callable[[Any], Any]) -> list[Any]:
    """Reads, in place, one declaration or a table of them by name."""
    given = study[key]
    if isinstance(given, dict) and not given.keys() & {"formula", "truths"}:
        study[key] = {name: read(each) for name, each in given.items()}
        return list(study[key].values())
    study[key] = read(given)
    return [study[key]]


def _truth(given: Any) -> Mixture:
    table = given if isinstance(given, dict) and "truths" in given else {"truths": [given]}
    truths = [_make(Truth, t) if isinstance(t, dict) else t for t in as_list(table["truths"])]
    return _make(Mixture, table | {"truths": truths})


def _candidates(given: Any) -> Candidates:
    return _make(Candidates, given if isinstance(given, dict) else {"formula": given})


def _make(kind: Callable[..., Any], table: Mapping[str, Any]) -> Any:
    _check_keys(kind, table)
    return kind(**table)


def _check_keys(kind: Callable[..., Any], table: Mapping[str, Any]) -> None:
    known = inspect.signature(kind).parameters
    what = "A study" if kind is simulate else kind.__name__
    for key in table:
        if key not in known:
            raise InputError(f"{what} has no setting {key!r}. {suggest(key, list(known))}")
    if lacking := [k for k, p in known.items() if p.default is p.empty and k not in table]:
        raise InputError(f"{what} needs {listing(lacking)}.")
