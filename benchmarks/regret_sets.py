"""The data on which `compare`'s recommendation is judged, and their split into halves.

The recommendation is designed on the "design" half alone. Real sets are listed by their number of
rows and dealt to the halves in turn. They are read from scikit-learn, statsmodels and R's MASS
(Venables and Ripley) as installed, which credit their sources.
"""

import io
import shutil
import subprocess
from dataclasses import dataclass
from importlib import import_module

import numpy as np
import pandas as pd

from benchmarks.timing import MissingPeer

HALVES = ("design", "held-back")
_FRESH_ROWS = 5000


@dataclass(frozen=True)
class Real:
    source: str
    name: str
    response: str
    """An expression in the columns, as `DataFrame.eval` reads it."""
    left_out: str = ""
    """Columns that make up the response, identify a row, or repeat others."""

    def load(self) -> pd.DataFrame:
        """Complete rows, with factors as dummy columns and the response as `y`."""
        frame = _read(self.source, self.name).rename(columns=lambda name: name.replace(".", "_"))
        y = frame.eval(self.response)
        frame = frame.drop(columns=[self.response, *self.left_out.split()], errors="ignore")
        return pd.get_dummies(frame.assign(y=y).dropna(), drop_first=True, dtype=float).astype(
            float
        )


_REAL = (
    Real("MASS", "cement", "y"),
    Real("statsmodels", "longley", "TOTEMP"),
    Real("statsmodels", "stackloss", "STACKLOSS"),
    Real("statsmodels", "scotland", "YES"),
    Real("MASS", "UScrime", "y"),
    Real("statsmodels", "statecrime", "log(violent)", "violent murder"),
    Real("MASS", "UScereal", "calories"),
    Real("statsmodels", "ccard", "AVGEXP"),
    Real(
        "MASS",
        "Cars93",
        "log(Price)",
        "Price Min_Price Max_Price Manufacturer Model Make Type Cylinders AirBags DriveTrain "
        "Rear_seat_room Luggage_room",
    ),
    Real("MASS", "birthwt", "bwt", "low"),
    Real("MASS", "Pima.tr", "glu"),
    Real("MASS", "cpus", "log(perf)", "perf name estperf"),
    Real("MASS", "fgl", "RI"),
    Real("statsmodels", "star98", "NABOVE / (NABOVE + NBELOW)", "NABOVE NBELOW"),
    Real("MASS", "gilgais", "pH00"),
    Real("scikit-learn", "diabetes", "target"),
    Real("MASS", "Boston", "medv", "black"),
    Real("statsmodels", "anes96", "PID", "popul vote"),
)


@dataclass(frozen=True)
class Simulated:
    """Normal columns whose neighbours have this `correlation`, and unit normal noise."""

    name: str
    n: int
    slopes: tuple[float, ...]
    """Each run draws their signs and their order, and scales them to give `r_squared`."""
    correlation: float
    r_squared: float
    curved: bool = False
    """Adds a square, a product and a sine, which no method is given."""

    def draw(self, run: int) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Rows to fit, and fresh ones."""
        p = len(self.slopes)
        rng = np.random.default_rng([run, self.n, p])
        covariance = self.correlation ** np.abs(np.subtract.outer(range(p), range(p)))
        x = rng.standard_normal((self.n + _FRESH_ROWS, p)) @ np.linalg.cholesky(covariance).T
        mean = x @ (rng.permutation(self.slopes) * rng.choice([-1, 1], p))
        if self.curved:
            mean += 0.5 * x[:, 0] ** 2 + 0.7 * x[:, 1] * x[:, 2] + np.sin(2 * x[:, 3])
        mean *= np.sqrt(self.r_squared / (1 - self.r_squared)) / mean.std()
        frame = pd.DataFrame(x, columns=[f"x{j}" for j in range(p)]).assign(y=rng.normal(mean))
        return frame.iloc[: self.n], frame.iloc[self.n :]


_SIMULATED = (
    Simulated("sparse", 100, (1, 1, 1, *[0] * 12), 0.3, 0.6),
    Simulated("decaying", 80, tuple(1 / np.arange(1, 16)), 0.3, 0.6),
    Simulated("dense", 60, (1,) * 15, 0.3, 0.5),
    Simulated("correlated", 80, (1, 1, 1, 0.5, 0.5, 0.5, *[0] * 8), 0.9, 0.7),
    Simulated("nonlinear", 100, (1, 1, 0.5, 0.5, 0.25, *[0] * 5), 0.3, 0.8, curved=True),
    Simulated("small n", 20, (1, 1, 0.5, 0.5, 0.25, *[0] * 5), 0.3, 0.6),
)

SETS: dict[str, tuple[Real | Simulated, ...]] = {
    half: (*_REAL[turn::2], *_SIMULATED[turn::2]) for turn, half in enumerate(HALVES)
}


def _read(source: str, name: str) -> pd.DataFrame:
    if source == "scikit-learn":
        return getattr(import_module("sklearn.datasets"), f"load_{name}")(as_frame=True).frame
    if source == "statsmodels":
        try:
            return import_module(f"statsmodels.datasets.{name}").load_pandas().data
        except ModuleNotFoundError:
            raise MissingPeer("statsmodels is not installed") from None
    if shutil.which("Rscript") is None:
        raise MissingPeer("R is not installed")
    code = f"data({name}, package = '{source}'); write.csv({name}, row.names = FALSE)"
    done = subprocess.run(["Rscript", "-e", code], capture_output=True, text=True)
    if done.returncode:
        raise MissingPeer(f"{source} is not installed")
    return pd.read_csv(io.StringIO(done.stdout))
