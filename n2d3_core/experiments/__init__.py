"""Whole jobs, as the command line, the notebooks and Python callers ask for them."""
