"""Whether a job can run on the GPU. It is asked before Numba's CUDA target is imported."""

from collections.abc import Sequence
from importlib.util import find_spec

from numba import config

from modelavg._errors import InputError
from modelavg.families.fitter import Fitter
from modelavg.families.linear import LinearFitter
from modelavg.search.model_mass import ModelMass, has_tree
from modelavg.search.tree import MOST_COLUMNS


def check_job(fitters: Sequence[Fitter], mass: ModelMass) -> None:
    for fitter in fitters:
        if not isinstance(fitter, LinearFitter):
            raise _refusal("is only for family='gaussian'")
        if not has_tree(fitter, mass):
            raise _refusal(
                f"cannot use the prior {fitter.prior.label} here. It takes g-priors, criteria, "
                "and a Normal with independent coefficients and no Dilution"
            )
    if mass.space.listed is not None:
        raise _refusal("is only for models='all', not for a list of models")
    if mass.space.n_columns > MOST_COLUMNS:
        raise _refusal(f"takes up to {MOST_COLUMNS:,} columns; got {mass.space.n_columns:,}")


def check_gpu() -> None:
    if not (config.ENABLE_CUDASIM or find_spec("numba_cuda")):
        raise _refusal("needs numba-cuda", "Run pip install 'modelavg[cuda]', or use")

    from numba import cuda

    if not cuda.is_available():
        raise _refusal("found no NVIDIA GPU with a working driver", "Check nvidia-smi, or use")


def _refusal(reason: str, way_out: str = "Use") -> InputError:
    return InputError(f"device='cuda' {reason}. {way_out} device='cpu'.")
