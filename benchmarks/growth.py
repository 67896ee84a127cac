"""Account for all 2^41 models of the growth data, and record the result for the tests.

It takes many minutes. Run it again after Ctrl-C to resume; the time is then only the last part's.
"""

import json
import time
from pathlib import Path

import modelavg as mv
from benchmarks import data, machine

RESULT = Path(__file__).parents[1] / "tests/reference/fls_exact.json"
SETTINGS = {"prior": mv.GPrior(1681), "model_prior": "uniform"}


def main() -> None:
    print(machine.describe())
    checkpoint, started = Path("growth-checkpoint.npz"), time.perf_counter()
    fit = mv.bma("y ~ .", data.growth().frame, search=mv.Exact(1e-6, checkpoint), **SETTINGS)
    record = {
        "seconds": round(time.perf_counter() - started),
        "models_scored": fit.diagnostics.n_models,
        "skipped_mass": fit.diagnostics.skipped_mass,
        "inclusion": fit.inclusion.round(9).to_dict(),
        "mean": fit.coef["mean"].to_dict(),
        "sd": fit.coef["sd"].to_dict(),
    }
    RESULT.write_text(json.dumps(record, indent=1) + "\n")
    checkpoint.unlink()
    print(f"{fit}\n\n{record['seconds']} s")


if __name__ == "__main__":
    main()
