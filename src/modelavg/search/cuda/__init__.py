"""Exact Gaussian enumeration on an NVIDIA GPU. Only `support` can be imported without one."""
