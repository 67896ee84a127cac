"""What a sampled search reports about its chains."""

from dataclasses import dataclass

from modelavg._types import Floats


@dataclass(frozen=True)
class Chains:
    inclusion: Floats
    """By chain and free term."""
    mc_error: Floats
    """By free term: the standard error of the chains' joint estimate."""
    size: Floats
    """By chain and batch of steps: the mean number of free terms."""
    score: Floats
    """By chain and batch of steps: the mean log posterior weight, up to a constant."""
    steps: int
    """In each chain, after the warm-up."""
