"""What only the book needs: its figures, its stored tables and its small experiments."""
