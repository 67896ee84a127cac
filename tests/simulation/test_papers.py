"""Quick seeded runs of the papers' designs, against an independent simulation of them."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import modelavg as mv
from modelavg.simulation.papers import PAPERS, reproduce, zulj
from modelavg.simulation.papers.tables import as_markdown

REFERENCE = pd.read_csv(Path(__file__).with_name("reference.csv"), comment="#")


@pytest.mark.parametrize("table", REFERENCE.study.unique())
def test_clarkes_tables_agree_with_the_reference(table):
    count, expected = 500, REFERENCE[REFERENCE.study == table]
    found = reproduce("clarke", table, replications=count)
    both = found.merge(expected, on=["column", "method"], suffixes=("", "_reference"))
    assert len(both) == len(expected) == len(found)
    allowed = 4 * np.sqrt(both.sd**2 / count + both.se_reference**2)
    assert ((both.risk - both["mean"]).abs() <= allowed).all()
    assert both.published.notna().sum() >= len(both) / 2


def test_the_distances_are_the_published_ones():
    found = reproduce("clarke", "table_2")
    assert found.risk.tolist() == found.published.tolist()


def test_a_deviant_term_hurts_bma_more_as_it_grows():
    s3 = reproduce("clarke", "table_9", replications=1000).query("method == 'S3'")
    assert s3.column.tolist() == [str(decile) for decile in range(1, 11)]
    assert s3.risk.iloc[0] > 1.5 > 1 > s3.risk.iloc[-1]
    assert (s3.prediction_risk > 1).all()


def test_risk_is_linear_in_the_contamination():
    bma = reproduce("clarke", "appendix_a", replications=500).query("method == 'BMA'")
    line = 0.130 + bma.eta * (0.362 - 0.130)
    assert ((bma.risk - line).abs() < 4 * bma.se).all()


@pytest.mark.parametrize(
    ("family", "grid", "cv", "ratio", "ratio_se", "oracle", "oracle_se"),
    [
        ("gaussian", zulj.G_GRIDS["linear100"], "loo", 0.9125, 0.0016, 1.3334, 0.0119),
        ("gaussian", zulj.G_GRIDS["log6"], "loo", 0.9935, 0.0010, 1.3205, 0.0116),
        ("binomial", zulj.NORMAL_GRIDS["log11"], 10, 0.9970, 0.0010, 1.3867, 0.0243),
    ],
)
def test_the_2024_designs_agree_with_the_reference(
    family, grid, cv, ratio, ratio_se, oracle, oracle_se
):
    run, methods = partial(mv.simulate, replications=400), zulj.against_selection(cv)
    study = zulj.hansen(run, family, {"": grid}, methods, [0.2], n=50, losses=["squared", "oracle"])
    paired, own = study.differences().iloc[0], study.risks.iloc[-1]
    assert paired.ratio == pytest.approx(ratio, abs=4 * np.hypot(paired.ratio_se, ratio_se))
    assert own.risk == pytest.approx(oracle, abs=4 * np.hypot(own.se, oracle_se))


@pytest.mark.parametrize(("paper", "name"), [(p, name) for p in PAPERS for name in PAPERS[p]])
def test_every_study_gives_records_and_a_table(paper, name):
    def first_cells(truth, *arguments, **options):
        if paper == "zulj":
            truth, options["n"] = dict(list(truth.items())[:2]), options["n"][:1]
        return mv.simulate(
            truth, *arguments, replications=20 if paper == "clarke" else 2, **options
        )

    study = PAPERS[paper][name]
    records = study.records(first_cells).reset_index(drop=True)
    assert np.isfinite(records[["risk", "se"]]).all(axis=None)
    assert not records.duplicated(["column", "method"]).any()
    text = as_markdown(study, records.assign(published=np.nan, replications=2))
    assert text.count("|\n") > 2
