"""Studies: pairs of outputs, rated blind."""
