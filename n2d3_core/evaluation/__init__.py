"""Scores for translated pictures. Each travels with its protocol."""
