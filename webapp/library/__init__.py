"""A team's tasks and run configs."""
