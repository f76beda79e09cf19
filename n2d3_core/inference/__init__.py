"""A predictor for each feature, and one runner for pictures, folders and videos."""
