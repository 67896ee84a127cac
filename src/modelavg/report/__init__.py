"""A result as one self-contained HTML page."""

from modelavg.report.average import write
from modelavg.report.comparison import write_comparison

__all__ = ["write", "write_comparison"]
