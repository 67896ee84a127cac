"""Clarke's adaptive procedure: stack widely, elaborate what carries weight, finish with BMA."""

from modelavg.refinement.procedure import refine

__all__ = ["refine"]
