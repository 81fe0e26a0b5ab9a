"""
How do the nine generators differ?
==================================

A Bregman divergence d(x, y) is the height at x of a convex generator above its tangent at y. Only
the squared norm gives the same value with x and y exchanged.
"""

import matplotlib.pyplot as plt

import ratedist as rd

divergences = [
    *("squared", "i-divergence", "logistic", "itakura-saito", "hellinger"),
    *(rd.QuasiNorm(0.5), rd.PNorm(3), "exponential", "inverse"),
]

_, grid = plt.subplots(3, 3, figsize=(10, 8), layout="constrained")
for divergence, ax in zip(divergences, grid.flat, strict=True):
    rd.plot.tangent(divergence, x=0.8, y=0.35, ax=ax)

plt.show()
