"""Model calls: where they go, and the record of each."""
