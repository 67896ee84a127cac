"""Plots of results. Each takes Matplotlib axes, or makes them, and returns them."""

from modelavg.plots.kinds import draw

__all__ = ["draw"]
