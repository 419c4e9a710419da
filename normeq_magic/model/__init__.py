"""The fitted model as arrays: estimation, inference and prediction."""
