import numpy as np
import pytest
from drawn import points, row_names, segments

import modelavg as mv


@pytest.fixture(scope="module")
def sampled(crime):
    return mv.bma("y ~ .", crime, search=mv.MCMC(0.05, chains=4))


def test_inclusion_has_its_monte_carlo_error(sampled, ax):
    sampled.plot("inclusion", ax, terms="Po2")
    middle, error = sampled.inclusion["Po2"], sampled.diagnostics.mc_error["Po2"]
    assert error > 0
    assert segments(ax)[0, :, 0] == pytest.approx([middle - 2 * error, middle + 2 * error])


def test_each_chain_has_a_mark_for_each_term(sampled, ax):
    sampled.plot("convergence", ax)
    gap, row = points(ax).T
    for at, name in enumerate(row_names(ax)):
        own = gap[row == at] + sampled.inclusion[name]
        np.testing.assert_allclose(own, sampled.chain_inclusion.loc[name], atol=1e-12)


@pytest.mark.parametrize("of", ["size", "score"])
def test_the_trace_has_each_chain_and_their_mean(of, sampled, ax):
    *lines, mean = sampled.plot("trace", ax, of=of).lines
    for line, (_, chain) in zip(lines, sampled.convergence.groupby("chain"), strict=True):
        np.testing.assert_allclose(line.get_xydata(), chain[["step", of]])
    np.testing.assert_allclose(mean.get_ydata(), sampled.convergence.groupby("step")[of].mean())
