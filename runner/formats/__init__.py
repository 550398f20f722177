"""Readers of the files that people write: task packages and run configs."""
