"""Clustering and mixtures, and their equivalence with lossy coding."""
