"""Priors on the coefficients and on the models."""
