"""Argument checks, units, progress and threads: nothing here knows the mathematics."""
