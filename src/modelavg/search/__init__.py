"""Which models to visit, and the sums over them."""
