"""BMA by Markov chains, for spaces too large to enumerate."""
