"""Summaries of the residuals, and the checks that turn them into findings."""
