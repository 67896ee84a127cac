"""Running a paper's studies, and setting the published values beside ours."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from importlib.resources import files
from typing import Any

import pandas as pd

from modelavg._errors import check_choice
from modelavg.simulation.checks import as_list, check_count
from modelavg.simulation.papers import clarke, zulj
from modelavg.simulation.papers.records import Study
from modelavg.simulation.study import simulate

PAPERS = {"clarke": clarke.STUDIES, "zulj": zulj.STUDIES}
FIELDS = ["study", "column", "method", "risk", "se", "published", "replications"]

_FEWEST_FOR_DECILES = 20


def reproduce(paper: str, only: str | Sequence[str] | None = None, **options: Any) -> pd.DataFrame:
    """A paper's studies, as records of `study`, `column`, `method`, `risk`, `se` and `published`.

    `paper` is `"clarke"` or `"zulj"`, and `only` names some of its studies. The options are
    `simulate`'s `replications` (by default, each study's own), `random_state`, `n_jobs` and
    `progress`.

    >>> reproduce("clarke", "table_3", replications=100).published[0].item()
    0.37
    """
    return pd.concat(
        [found for _, found in reproductions(paper, only, **options)], ignore_index=True
    )


def reproductions(
    paper: str,
    only: str | Sequence[str] | None = None,
    replications: int | None = None,
    **options: Any,
) -> Iterator[tuple[Study, pd.DataFrame]]:
    """As `reproduce`, a study at a time."""
    check_choice("paper", paper, PAPERS)
    names = as_list(only or PAPERS[paper])
    for name in names:
        check_choice("Each study", name, PAPERS[paper])
    if replications is not None:
        check_count("replications", replications, 2)
    with (files(__package__) / "published.csv").open(encoding="utf-8") as file:
        published = pd.read_csv(file, comment="#", dtype={"column": str})
    for name in dict.fromkeys(names):
        study = PAPERS[paper][name]
        count = study.replications and (replications or study.replications)
        count = max(count, _FEWEST_FOR_DECILES) if study.along == "decile" else count
        records = study.records(partial(simulate, replications=count, **options))
        printed = published[published.study == name.removesuffix("_as_printed")]
        records = records.merge(printed.drop(columns="study"), "left", ["column", "method"])
        records = records.assign(study=name, replications=count)
        yield study, records[[*FIELDS, *records.columns.drop(FIELDS)]]
