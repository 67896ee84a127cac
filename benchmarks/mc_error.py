"""How often the sampler's error, against enumeration of 20 terms, is within 2 `mc_error`."""

from functools import partial

import numpy as np

import modelavg as mv
from benchmarks import data, studies

DESIGNS = {
    "n 40": (40, 0.5, {}),
    "n 200": (200, 0.5, {}),
    "n 200, neighbours correlated 0.9": (200, 0.9, {}),
    "n 100, `Normal(1)`": (100, 0.5, {"prior": mv.Normal(1)}),
}


def covered(n: int, correlation: float, options: dict, rng: np.random.Generator) -> list[float]:
    seed = int(rng.integers(2**31))
    fit = partial(mv.bma, "y ~ .", data.sparse_truth(seed, n, 20, 4, correlation).frame, **options)
    exact, sampled = (fit(search=s, random_state=seed, n_jobs=1) for s in ("exact", "mcmc"))
    error = (sampled.inclusion - exact.inclusion).abs()
    return [100 * np.mean(error <= 2 * sampled.diagnostics.mc_error), error.max()]


def main() -> None:
    chosen = studies.options("mc_error", __doc__, 100)
    studies.print_header("Design", "Terms within 2 `mc_error`, % (se)", "Largest error")
    for name, design in DESIGNS.items():
        if chosen.only in name:
            runs = studies.replicate(partial(covered, *design), name, chosen)
            share = studies.with_error(runs[:, 0], ".1f")
            studies.print_row([name, share, f"{runs[:, 1].max():.4f}"])


if __name__ == "__main__":
    main()
