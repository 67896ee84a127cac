"""The true loss of the default stack on pure noise, over that of predicting the training mean."""

from functools import partial

import numpy as np
import pandas as pd

import modelavg as mv
from benchmarks import studies

SHAPES = [(14, 7), (14, 16), (20, 10), (20, 16), (30, 15), (50, 20), (100, 40)]


def losses(n: int, p: int, rng: np.random.Generator) -> list[float]:
    """With independent unit columns and noise, the loss is 1 plus the squared coefficients."""
    frame = pd.DataFrame(
        rng.standard_normal((n, p + 1)), columns=[*map("x{}".format, range(p)), "y"]
    )
    coefficients = mv.stack("y ~ .", frame, n_jobs=1).coef["mean"]
    return [1 + coefficients @ coefficients, 1 + frame["y"].mean() ** 2]


def main() -> None:
    chosen = studies.options("noise", __doc__, 200)
    studies.print_header("Rows", "Columns", "Ratio (se)")
    for n, p in SHAPES:
        if chosen.only in (name := f"n{n}p{p}"):
            runs = studies.replicate(partial(losses, n, p), name, chosen)
            studies.print_row([n, p, studies.with_error(runs[:, 0] / runs[:, 1].mean(), ".2f")])


if __name__ == "__main__":
    main()
