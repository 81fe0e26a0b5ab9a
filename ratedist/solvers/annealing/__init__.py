"""Many slopes of a bottleneck at once."""
