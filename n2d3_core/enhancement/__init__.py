"""UniPrior's test-time enhancer: a fresh, tiny network is fitted to each picture."""
