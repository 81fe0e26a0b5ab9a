"""
When is the Shannon–Bregman bound tight?
========================================

Exactly when the source is a mixture of the divergence's exponential family. A gamma source under
Itakura–Saito always is. A uniform source under squared error never is, and its best code has
finitely many atoms.
"""

import matplotlib.pyplot as plt
from scipy import stats

import ratedist as rd

_, (left, right) = rd.plot.style.panels(2)
rd.plot.bound(rd.curve(stats.gamma(3), "itakura-saito", n_points=20, max_rate=2), ax=left)
rd.plot.bound(rd.curve(stats.uniform(-1, 2), "squared", n_points=20, max_rate=2), ax=right)
left.set_title("gamma, shape 3")
right.set_title("uniform on [−1, 1]")

plt.show()
