"""UniPrior's auxiliary losses. They take tensors and numbers."""
