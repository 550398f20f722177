"""Loads results into DuckDB, and computes every figure and export from them. Internal."""
