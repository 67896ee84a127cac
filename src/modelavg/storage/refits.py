"""The refits behind a stack's intervals, as far as they have been worked out."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from modelavg.families.ensemble import Ensemble
from modelavg.families.estimate import stacked
from modelavg.families.links import LINKS
from modelavg.result.average import SINGLES
from modelavg.result.bootstrap import Bootstrap
from modelavg.result.cv_plus import Calibration
from modelavg.result.fitted import Fitted
from modelavg.result.refits import Refits
from modelavg.result.resampling import Predictor, Variant
from modelavg.storage.archive import Field, Record, matrix_record
from modelavg.storage.training import read_training, write_training


def write_refits(refits: Refits, fit: Fitted) -> Record:
    own = fit.outcome.chosen_as  # one model shares its refits with the stack that it came from
    return {
        "training": refits.training and write_training(refits.training),
        "folds": [
            {
                "of": variant,
                "predictors": _write_predictors(found.predictors) if found.predictors else None,
                "scores": found.scores,
                "mass": found.mass,
                "starts": found.starts,
                "rows": found.n_rows,
                "effective_rows": found.n_effective,
            }
            for variant, found in refits.calibrations.items()
            if own in (None, variant)
        ],
        "bootstraps": [
            {
                "of": variant,
                "draws": draws,
                "predictors": _write_predictors(found.predictors),
                "term_weight": found.term_weight,
                "model_weight": found.model_weight,
            }
            for (variant, draws), found in refits.bootstraps.items()
            if own in (None, variant)
        ],
    }


def read_refits(field: Field, fit: Fitted) -> Refits:
    return Refits(
        field["training"].optional(read_training, fit.problem),
        {_variant(one): _read_calibration(one, fit) for one in field["folds"]},
        {
            (_variant(one), one["draws"].count()): _read_bootstrap(one, fit)
            for one in field["bootstraps"]
        },
    )


def _variant(field: Field) -> Variant:
    return field["of"].optional(Field.text, *SINGLES)


def _read_calibration(field: Field, fit: Fitted) -> Calibration:
    predictors = field["predictors"].optional(_read_predictors, fit) or ()
    scores = field["scores"].floats(None)
    return Calibration(
        predictors=predictors,
        scores=scores,
        mass=field["mass"].floats(len(scores)),
        starts=field["starts"].starts(len(scores), len(predictors) or 1),
        n_rows=field["rows"].count(),
        n_effective=field["effective_rows"].positive(),
    )


def _read_bootstrap(field: Field, fit: Fitted) -> Bootstrap:
    predictors = _read_predictors(field["predictors"], fit)
    return Bootstrap(
        predictors,
        field["term_weight"].floats(len(predictors), len(fit.problem.space.names)),
        field["model_weight"].floats(len(predictors), None),
    )


def _write_predictors(predictors: Sequence[Predictor]) -> Record:
    record: Record = {"means": np.array([one.mean for one in predictors])}
    if ensembles := [one.ensemble for one in predictors if one.ensemble]:
        record["members"] = {
            "coefficients": matrix_record(stacked([one.coefficients for one in ensembles])),
            "weights": np.concatenate([one.weights for one in ensembles]),
            "starts": np.cumsum([0, *(len(one.weights) for one in ensembles)]),
        }
    return record


def _read_predictors(field: Field, fit: Fitted) -> tuple[Predictor, ...]:
    means = field["means"].floats(None, len(fit.outcome.mean))
    if (link := LINKS.get(fit.problem.family)) is None:
        return tuple(Predictor(mean, None) for mean in means)
    members = field["members"]
    weights = members["weights"].floats(None)
    coefficients = members["coefficients"].matrix(len(weights), means.shape[1])
    spans = pairwise(members["starts"].starts(len(weights), len(means)))
    return tuple(
        Predictor(mean, Ensemble(link, coefficients[start:end], weights[start:end]))
        for mean, (start, end) in zip(means, spans, strict=True)
    )
