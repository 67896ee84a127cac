"""The fit and the evidence of single models, on arrays."""
