"""UniPrior: networks that are trained by day and work at night."""
