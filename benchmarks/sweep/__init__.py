"""How the time of every public feature grows with its input."""
