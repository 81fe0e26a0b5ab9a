"""Distortion measures, Bregman divergences, projections and exponential families."""
