import brute_force as brute
import numpy as np
import pytest
from cases import correlated
from glm_brute_force import simulated
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import modelavg as mv

DATA = correlated(0, 40, 4)
NAMES = ["x0", "x1", "x2", "x3"]
MODELS = [list(model) for model in brute.subsets(range(4))]


@pytest.mark.parametrize(
    ("loss", "constraint"), [("squared", "simplex"), ("log", "simplex"), ("squared", "nonnegative")]
)
def test_the_slope_is_the_losss_derivative(loss, constraint):
    fit = mv.stack("y ~ .", DATA, prior="flat", loss=loss, constraint=constraint)
    held_out = brute.held_out(brute.Data.of(DATA, NAMES), MODELS, ["flat"], brute.leave_one_out(40))
    found = [fit.why_zero([NAMES[at] for at in model]) for model in MODELS]
    weights = np.array([one.weight for one in found])

    def objective(w):
        if loss == "log":
            return -np.log(np.exp(held_out[1]) @ w).sum()
        return ((DATA.y - held_out[0] @ w) ** 2).sum()

    assert objective(weights) == pytest.approx(fit.diagnostics.objective)
    for one, unit in zip(found, np.eye(16), strict=True):
        step = 1e-6 * (unit - weights * (constraint == "simplex"))
        slope = (objective(weights + step) - objective(weights - step)) / 2e-6
        assert one.slope == pytest.approx(slope, abs=1e-4)
        assert one.cv_loss == pytest.approx(objective(unit))
        assert ("does have weight" in str(one)) == (one.weight > 0)
        assert one.weight > 0 or one.slope > 0


def test_other_reasons_for_no_weight():
    data = DATA.assign(total=DATA.x0 + DATA.x1)
    capped = mv.stack("y ~ x0 + x1 + total + x2", data, max_terms=1)
    assert "not among the candidates" in capped.why_zero(["x0", "x1"]).reason
    assert "would have lowered" in capped.why_zero(["x0", "x1"]).reason
    assert "dependent" in capped.why_zero(["x0", "x1", "total"]).reason
    ridges = mv.stack(
        "y ~ .", DATA, models="full", prior=[mv.Normal(1e-3), mv.Normal(2e-3), "flat"]
    )
    assert ridges.why_zero(NAMES).prior == "flat"
    assert ridges.why_zero(NAMES, mv.Normal(2e-3)) == ridges.why_zero(NAMES, "Normal(0.002)")
    with pytest.raises(mv.InputError, match="one of the stack's"):
        ridges.why_zero(NAMES, "g")
    with pytest.raises(mv.InputError, match="not a term"):
        ridges.why_zero("x9")
    with pytest.raises(mv.InputError, match="is for a stack"):
        mv.bma("y ~ .", DATA).why_zero("x0")


def test_why_zero_in_a_logistic_stack():
    fit = mv.stack("y ~ .", simulated("binomial", 0, 100, 3), family="binomial", loss="log")
    for terms, weight, loss in fit.models[["terms", "weight", "cv_loss"]].itertuples(index=False):
        found = fit.why_zero(terms)
        assert (found.weight, found.cv_loss) == pytest.approx((weight, loss))
        assert abs(found.slope) < 1e-3 if weight else found.slope > 0


def test_checks_have_the_textbook_values():
    x = DATA[NAMES].to_numpy()
    full = np.column_stack([np.ones(40), x])
    fit = mv.stack("y ~ .", DATA)
    table, errors = fit.checks(), DATA.y - fit.predict(DATA)
    assert table.ok.all()
    assert table.value["condition number"] == pytest.approx(np.linalg.cond(np.corrcoef(x.T)) ** 0.5)
    assert table.value["largest leverage"] == pytest.approx(
        np.diag(full @ np.linalg.pinv(full)).max()
    )
    assert table.value["residual kurtosis"] == pytest.approx(
        (errors**4).mean() / (errors**2).mean() ** 2
    )
    assert_frame_equal(fit.without_data().checks(DATA), table)


def test_checks_name_the_culprits():
    data = DATA.set_axis([f"r{i}" for i in range(40)]).assign(
        near=DATA.x0.to_numpy() + 1e-3 * np.arange(40)
    )
    data.loc["r7", "x3"] = 80.0
    fit = mv.bma("y ~ .", data)
    assert "largest leverage" not in fit.checks().index
    table = fit.checks(data)
    assert "Nearly dependent: 'x0', 'near'" in table.detail["condition number"]
    assert "row 'r7'" in table.detail["largest leverage"]
    assert not table.ok[["condition number", "largest leverage"]].any()
    for other in (data[1:], data.assign(y=data.y.to_numpy()[::-1])):
        with pytest.raises(mv.InputError, match="rows that were fitted"):
            fit.checks(other)


@pytest.mark.parametrize("formula", ["y ~ 1", "y ~ 0 + x0", "y ~ ."])
def test_checks_of_the_smallest_and_of_wide_fits(formula):
    data = correlated(1, 12, 14)
    table = mv.bma(formula, data, max_terms=2).checks(data)
    assert np.isfinite(table.value).all()


def test_observed_reads_rows_as_the_fit_did():
    data = simulated("binomial", 0, 60, 2).assign(n=[1.0, 2, 0] * 20)
    data["y"] = data.y.map({0: "yes", 1: "no"})
    fit = mv.bma("y ~ x0 + x1", data, family="binomial", positive="no", counts="n")
    table = fit.observed(data.assign(y=data.y.mask(data.index == 0)))
    assert_allclose(table.y, np.where(data.index == 0, np.nan, data.y == "no"))
    assert_allclose(table.counts, data.n)
    assert fit.checks(data).ok.all()
    logged = mv.bma("exp(y) ~ x0", DATA, precision=np.full(40, 2.0))
    assert_allclose(logged.observed(DATA, precision=2).y, np.exp(DATA.y))
    with pytest.raises(mv.InputError, match="Pass `precision=`"):
        logged.observed(DATA)
