"""Frames and formulas in, labelled arrays out; all input checks."""
