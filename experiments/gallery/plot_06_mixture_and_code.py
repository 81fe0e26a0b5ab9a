"""
Is fitting a mixture the same as coding a source?
=================================================

Yes. The mean log-likelihood of a mixture is a constant minus R + βD of the code that has the same
atoms and weights, so the likeliest mixture is the best code.
"""

import matplotlib.pyplot as plt
import numpy as np

import ratedist as rd

rng = np.random.default_rng(0)
counts = rng.poisson(rng.choice([2, 9, 20], size=(600, 1), p=[0.3, 0.45, 0.25]))
mixture = rd.BregmanMixture(3, family="poisson", random_state=0).fit(counts)

rd.plot.equivalence(mixture, counts)

plt.show()
