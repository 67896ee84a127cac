"""Loading the reference cases, and making seeded data."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

REFERENCE = Path(__file__).parent / "reference"


def reference_runs(pattern):
    """Parameters `case, run`, one for each run of each matching file."""
    return [
        pytest.param(
            case,
            run,
            id="-".join([path.stem, *(v for v in run["settings"].values() if isinstance(v, str))]),
        )
        for path in sorted(REFERENCE.glob(pattern + ".json"))
        for case in [json.loads(path.read_text())]
        for run in case["runs"]
    ]


def reference_data(name):
    return pd.read_csv(REFERENCE / (name if "/" in name else f"data/{name}.csv"))


def formula_of(settings):
    return f"{settings['response']} ~ {' + '.join(settings.get('terms', settings['columns']))}"


def correlated(seed, n, p, signal=(1.0, -0.6, 0.3), noise=1.0):
    """Columns x0, x1, ... with unequal means and scales, and a response y on the first few."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, p)) + 0.7 * rng.normal(size=(n, 1))
    y = 2 + x[:, : len(signal)] @ np.array(signal[:p]) + noise * rng.normal(size=n)
    x = x * rng.uniform(0.5, 3, p) + rng.normal(size=p)
    return pd.DataFrame(x, columns=[f"x{j}" for j in range(p)]).assign(y=y)


def weights_by_terms(fit):
    return fit.models.groupby("terms").weight.sum().to_dict()
