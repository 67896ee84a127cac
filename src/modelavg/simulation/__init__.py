"""Simulation studies: declare a truth, candidates and methods, and measure each method's risk."""

from modelavg.simulation.methods import BMA, Candidates, Stack
from modelavg.simulation.replication import Replication
from modelavg.simulation.result import Simulation
from modelavg.simulation.study import simulate
from modelavg.simulation.truth import Covariates, Decay, Mixture, Random, Truth

__all__ = [
    "BMA",
    "Candidates",
    "Covariates",
    "Decay",
    "Mixture",
    "Random",
    "Replication",
    "Simulation",
    "Stack",
    "Truth",
    "simulate",
]
