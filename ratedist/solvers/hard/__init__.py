"""Hard assignments: k-means and quantisers."""
