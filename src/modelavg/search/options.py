"""The searches that `bma` offers, with their options."""

from __future__ import annotations

import os
from dataclasses import dataclass
from numbers import Integral, Real
from typing import ClassVar

from modelavg._errors import InputError, check_choice

DEFAULT_TOLERANCE = 1e-10


@dataclass(frozen=True)
class Exact:
    """Account for every model: by scoring it, or by a proof that it weighs next to nothing.

    Parameters
    ----------
    tol
        The most posterior probability that the skipped models may hold together; 0 skips none.
        The bound reached is the result's `diagnostics.skipped_mass`.
    checkpoint
        A file to which progress is saved twice a minute and on Ctrl-C. The same call resumes from
        it, and gives the answer of an unbroken run.

    >>> Exact(tol=1e-6).tol
    1e-06
    """

    tol: float = DEFAULT_TOLERANCE
    checkpoint: str | os.PathLike[str] | None = None
    device: ClassVar[str] = "cpu"

    def __post_init__(self) -> None:
        if not (_is(self.tol, Real) and 0 <= self.tol < 1):
            raise InputError(f"Exact's tol must be at least 0 and under 1; got {self.tol!r}.")
        if not isinstance(self.checkpoint, str | os.PathLike | None):
            raise InputError(f"Exact's checkpoint must be a file path; got {self.checkpoint!r}.")


class _ExactOnGpu(Exact):
    device = "cuda"


@dataclass(frozen=True)
class MCMC:
    """Sample models, by independent chains from dispersed starts.

    Parameters
    ----------
    mc_error
        The chains run until every term's inclusion probability has at most this standard error.
    chains
        How many. Their spread gives the error, so fewer than 16 make it rough.
    max_steps
        Stop with a warning after about this many steps in all. By default it is set from the
        problem's size, to take a few minutes.

    >>> MCMC(mc_error=0.002).chains
    32
    """

    mc_error: float = 0.01
    chains: int = 32
    max_steps: int | None = None

    def __post_init__(self) -> None:
        if not (_is(self.mc_error, Real) and 1e-6 <= self.mc_error <= 0.5):
            raise InputError(f"MCMC's mc_error must be from 1e-6 to 0.5; got {self.mc_error!r}.")
        if not (_is(self.chains, Integral) and 2 <= self.chains <= 1024):
            raise InputError(f"MCMC's chains must be from 2 to 1024; got {self.chains!r}.")
        if self.max_steps is not None and not (_is(self.max_steps, Real) and self.max_steps >= 1):
            raise InputError(f"MCMC's max_steps must be 1 or more; got {self.max_steps!r}.")


def resolve_search(argument: str | Exact | MCMC) -> Exact | MCMC | None:
    """`None` stands for "auto"."""
    named: dict[str, Exact | MCMC | None] = {"auto": None, "exact": Exact(), "mcmc": MCMC()}
    if isinstance(argument, Exact | MCMC):
        return argument
    if isinstance(argument, str) and argument in named:
        return named[argument]
    raise InputError(
        f"search must be 'auto', 'exact', 'mcmc', Exact(...) or MCMC(...); got {argument!r}."
    )


def on_device(search: Exact | MCMC | None, device: str) -> Exact | MCMC | None:
    check_choice("device", device, ("cpu", "cuda"))
    if device == "cpu":
        return search
    if isinstance(search, MCMC):
        raise InputError("device='cuda' only enumerates. Use search='exact', or device='cpu'.")
    return _ExactOnGpu() if search is None else _ExactOnGpu(search.tol, search.checkpoint)


def _is(value: object, kind: type) -> bool:
    return isinstance(value, kind) and not isinstance(value, bool)
