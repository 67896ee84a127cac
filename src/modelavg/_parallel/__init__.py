"""Running independent tasks on threads or a cluster, in an order that ignores their timing."""

from modelavg._parallel.blas import serial_blas
from modelavg._parallel.workers import Workers

__all__ = ["Workers", "serial_blas"]
