"""modelavg beside its peers, for time and for answers. Run `python -m benchmarks --help`."""
