"""Runs: their queue of leased trials, and the processes that work it."""
