"""Pure statistics. docs/statistics.md defines each figure."""
