"""Which way to average predicts best on these data, by nested cross-validation."""

from modelavg.comparison.entry import compare
from modelavg.comparison.result import Comparison

__all__ = ["Comparison", "compare"]
