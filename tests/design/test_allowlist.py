import numpy as np
import pandas as pd
import pytest

import modelavg as mv
from modelavg.design.allowlist import require_safe

SAFE = [
    "y ~ .",
    "log(y) ~ (a + b)**2 - 1",
    "y ~ I(a**2) + {a * b / 10**3} + I(2**(1/3) * a**-1)",
    "y ~ I(sign(a - 2) * sqrt(abs(a - 2))) + maximum(b - 1.5, 0) + np.minimum(a, b)",
    "y ~ where((a > 2) & (f == 'u'), b, 0) + sin(np.pi * a) + I(maximum(a - 2, 0)**3)",
    "y ~ poly(a, 2) + bs(b, df=4, extrapolation='extend') + scale(`M.F`, center=False)",
    "y ~ M.F + C(f, Treatment('v'), levels=['u', 'v']):center(a)",
]
UNSAFE = [
    "y ~ print(a)",
    "print(y) ~ a",
    "y ~ a:{print(b)}",
    "y ~ log(a).cumsum()",
    "y ~ I(a.cumsum())",
    "y ~ I(a.T)",
    "y ~ I(`a`.T)",
    "y ~ np.cumsum(a)",
    "y ~ np.emath.log(a)",
    "y ~ I(a[0])",
    "y ~ I((lambda: a)())",
    "y ~ I([v for v in a])",
    "y ~ I((log := a))",
    "y ~ I(a == f'{print(1)}')",
    "y ~ log(*a)",
    "y ~ scale(a, _state=b)",
    "y ~ I(a * 9**9**9)",
    "y ~ I(a * I(9)**I(9999))",
    "y ~ I(a == 'u' * 99)",
    "y ~ I(a == I('u') * 99)",
    "y ~ I(" + "-" * 5000 + "a)",
]


@pytest.mark.parametrize("formula", SAFE)
def test_arithmetic_and_listed_functions_pass_and_can_be_fitted(formula):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.uniform(1, 3, (30, 4)), columns=["y", "a", "b", "M.F"])
    data["f"] = ["u", "v"] * 15
    require_safe(formula)
    require_safe(formula, list(data))
    assert np.isfinite(mv.stack(formula, data, models="full").predict(data)).all()


@pytest.mark.parametrize("formula", UNSAFE, ids=lambda formula: formula[:30])
@pytest.mark.parametrize("columns", [None, ["y", "a", "b"]])
def test_anything_else_is_refused(formula, columns):
    with pytest.raises(mv.InputError):
        require_safe(formula, columns)


def test_the_columns_settle_what_a_name_means():
    require_safe("y ~ log(M.F)", ["y", "M.F"])
    with pytest.raises(mv.InputError, match="backticks"):
        require_safe("y ~ log(M.F)")
    with pytest.raises(mv.InputError, match="may not contain 'k'"):
        require_safe("y ~ I(a * k)", ["y", "a"])
