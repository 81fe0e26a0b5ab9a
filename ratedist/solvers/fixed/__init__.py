"""A fixed reproduction alphabet, where the problem is convex."""
