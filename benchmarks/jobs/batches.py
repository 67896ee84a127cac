"""A Gaussian average from Parquet files that are never in memory together."""

import json
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import modelavg as mv
from benchmarks.data import Floats
from benchmarks.memory import peak_bytes
from benchmarks.rows import Check, Row, Within, difference
from benchmarks.timing import Timed, clock, environment, measure

_COLUMNS = 30
_FILES = 4
_GROUPS_IN_FILE = 5


def parquet(quick: bool) -> Iterator[Row]:
    n = 400_000 if quick else 20_000_000
    with TemporaryDirectory() as folder:
        if shutil.disk_usage(folder).free < (needed := 10 * n * _COLUMNS):
            raise RuntimeError(f"needs {needed / 1e9:.1f} GB free in {Path(folder).parent}")
        least_squares = _write(Path(folder), n)
        part = measure(_fit, lambda _: Path(folder, "0.parquet"), 3, name="a quarter of the rows")
        whole = measure(_fit, lambda _: folder, 3)
    # Every term matters, and the prior shrinks by about size / n.
    checks = [difference("means from least squares", whole.answer["mean"], least_squares, 50 / n)]
    peak = Check("peak MB", whole.answer["peak"] / 1e6, 1000)
    work = f"`bma`, Parquet, n {n:,}, {_COLUMNS} columns"
    yield Row(work, whole, part, Within(1.25 * _FILES), checks, [peak])


def _write(folder: Path, n: int) -> Floats:
    """Returns the full model's coefficients, from the normal equations."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    names = [*(f"x{j}" for j in range(1, _COLUMNS)), "y"]
    schema = pa.schema([(name, pa.float64()) for name in names])
    rng, gram = np.random.default_rng(0), np.zeros((_COLUMNS + 1, _COLUMNS + 1))
    columns = np.ones((_COLUMNS + 1, n // _FILES // _GROUPS_IN_FILE))
    for file in range(_FILES):
        with pq.ParquetWriter(folder / f"{file}.parquet", schema) as writer:
            for _ in range(_GROUPS_IN_FILE):
                rng.standard_normal(out=columns[1:])
                columns[-1] += 0.5 * columns[:-1].sum(axis=0)
                gram += columns @ columns.T
                writer.write_table(pa.table(list(columns[1:]), schema=schema))
    return np.linalg.solve(gram[:-1, :-1], gram[:-1, -1])


def _fit(path: Path | str, threads: int) -> Timed:
    """In a process of its own, whose peak memory is the fit's."""
    script = f"from {__name__} import report; import sys; report(sys.argv[1], int(sys.argv[2]))"
    printed = subprocess.check_output(
        [sys.executable, "-c", script, str(path), str(threads)],
        cwd=Path(__file__).parents[2],
        env=environment(threads),
    )
    answer = json.loads(printed)
    return Timed(answer["seconds"], answer)


def report(path: str, threads: int) -> None:
    mv.bma("y ~ .", mv.datasets.uscrime())  # loads the kernels
    timed = clock(lambda: mv.bma("y ~ .", path, n_jobs=threads, progress=False).coef["mean"])
    print(json.dumps({"seconds": timed.seconds, "mean": list(timed.answer), "peak": peak_bytes()}))


JOBS = {"batches": parquet}
