"""Turns tasks and configs into a plan, and runs its trials into job folders. Internal."""
