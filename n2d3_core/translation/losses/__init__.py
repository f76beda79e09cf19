"""The terms of the translator's objective, beside DegNCE. They take tensors and numbers."""
