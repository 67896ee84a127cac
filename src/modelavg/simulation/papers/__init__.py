"""The simulation studies of two papers, each a declaration for `simulate`."""

from modelavg.simulation.papers.reproduction import PAPERS, reproduce, reproductions

__all__ = ["PAPERS", "reproduce", "reproductions"]
