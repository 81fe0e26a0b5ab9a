"""Rate–distortion as users call it: solutions, curves, bounds and capacity."""
