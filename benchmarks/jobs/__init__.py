"""The jobs by name. Each takes `quick`, which scales it down, and yields rows."""

from collections.abc import Callable, Iterator

from benchmarks.jobs import bma, command, estimators, logistic, stack, weights
from benchmarks.rows import Row

JOBS: dict[str, Callable[[bool], Iterator[Row]]] = {
    "bma-p20": bma.twenty_terms,
    "bma-p28": bma.pure_noise,
    "bma-rows": bma.million_rows,
    "bma-jzs": bma.zellner_siow,
    "bma-bms": bma.beside_bms,
    "bma-predict": bma.prediction,
    "stack-subsets": stack.subsets,
    "stack-ridge": stack.ridges,
    "weights-arviz": weights.beside_arviz,
    "weights-loo": weights.beside_loo,
    "logistic-bma": logistic.subsets,
    "logistic-stack": logistic.ridges,
    "estimators": estimators.three_members,
    "command": command.uscrime,
}
