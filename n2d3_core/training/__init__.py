"""One training loop for every model: budget, resume, log."""
