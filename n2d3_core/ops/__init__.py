"""Small functions with no subject, and the tricks that make them fast on a CPU or a GPU."""
