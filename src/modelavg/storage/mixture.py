"""The mixture of t distributions from which a Bayesian average takes its intervals."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from modelavg.design.rank import Projection
from modelavg.families.mixture import Components, Mixture
from modelavg.search.averaging import Sampled
from modelavg.storage.archive import Field, Record


@dataclass(frozen=True)
class StoredMixture:
    """Stands where a fit has its search."""

    sampled: Sampled


def write_mixture(sampled: Sampled) -> Record:
    return {
        "parts": [
            {
                "base_coefficients": base.coefficients,
                "base_root": base.root,
                "groups": [_write_group(group) for group in groups],
            }
            for base, groups in sampled.mixture.parts
        ],
        "column_weight": sampled.column_weight,
        "error": sampled.error,
    }


def read_mixture(field: Field, width: int, n_base: int, regressed_out: int) -> StoredMixture:
    """Of the `width` working columns, the first `regressed_out` are in each part's base."""
    rest, parts = width - regressed_out, []
    for part in field["parts"]:
        coefficients = part["base_coefficients"].floats(regressed_out, rest + 1)
        root = part["base_root"].floats(regressed_out, regressed_out)
        base = Projection(np.zeros((0, 0)), np.zeros(0), coefficients, root, False)
        parts.append((base, [_read_group(group, rest) for group in part["groups"]]))
    column_weight = field["column_weight"].floats(width - n_base)
    return StoredMixture(Sampled(Mixture(parts), column_weight, field["error"].number()))


def _write_group(group: Components) -> Record:
    row, column = np.triu_indices(group.columns.shape[1])
    return {
        "columns": group.columns,
        "coefficients": group.coefficients,
        "roots": group.roots[:, row, column],
        "model": group.model,
        "weight": group.weight,
        "factors": group.factors,
        "dof": group.dof,
    }


def _read_group(field: Field, n_columns: int) -> Components:
    columns = field["columns"].places(n_columns, None, None)
    count, size = columns.shape
    roots, (row, column) = np.zeros((count, size, size)), np.triu_indices(size)
    roots[:, row, column] = field["roots"].floats(count, len(row))
    model = field["model"].places(count, None)
    return Components(
        columns=columns,
        coefficients=field["coefficients"].floats(count, size),
        roots=roots,
        model=model,
        weight=field["weight"].floats(len(model)),
        factors=field["factors"].floats(len(model), 4),
        dof=field["dof"].positive(),
    )
