"""
How does the best alphabet grow with β?
=======================================

A uniform source is coded by its mean alone up to β = 3. After that, atoms split and appear one
transition at a time.
"""

import matplotlib.pyplot as plt
import numpy as np
from scipy import stats

import ratedist as rd

curve = rd.curve(stats.uniform(-1, 2), "half-squared", betas=np.geomspace(1.5, 80, 100))

rd.plot.bifurcation(curve)

plt.show()
