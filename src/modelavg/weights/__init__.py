"""Model weights from anyone's matrix: rows are observations, columns are models."""

from modelavg.weights.record import Weights
from modelavg.weights.rules import least_squares, log_score, pseudo_bma

__all__ = ["Weights", "least_squares", "log_score", "pseudo_bma"]
