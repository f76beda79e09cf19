"""How light becomes a picture, and what can be read back from it."""
