"""Real data to try the library on."""

from __future__ import annotations

from importlib.resources import files

import numpy as np
import pandas as pd

__all__ = ["uscrime"]


def uscrime(log: bool = True) -> pd.DataFrame:
    """Crime rates `y` in 47 US states in 1960, and 15 possible causes.

    Collected by Ehrlich (1973) and corrected by Vandaele (1978), in the units of `UScrime` in
    Venables and Ripley's R package MASS. With `log`, every column but the indicator `So` is logged,
    as is usual for these data.

    >>> uscrime().shape
    (47, 16)
    """
    with files(__name__).joinpath("uscrime.csv").open() as file:
        frame = pd.read_csv(file)
    return np.log(frame.assign(So=1)).assign(So=frame["So"]) if log else frame
