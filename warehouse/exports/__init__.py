"""Documents and files that leave the warehouse."""
