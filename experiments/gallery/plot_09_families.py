"""
Which divergence belongs to which family?
=========================================

A family with mean μ has density exp(−β·d(x, μ))·b(x). The top row shows d, and the bottom row the
law built from it, with dots from ``scipy.stats``.
"""

import matplotlib.pyplot as plt
import numpy as np
from scipy import stats

import ratedist as rd

mean = 4.0
line, counts = np.linspace(0.2, 11, 109), np.arange(12.0)
cases = {
    "Gaussian": (rd.Gaussian(1), line, stats.norm(mean).pdf),
    "Poisson": (rd.family("poisson"), counts, stats.poisson(mean).pmf),
    "gamma": (rd.Gamma(3), line, stats.gamma(3, scale=mean / 3).pdf),
    "geometric": (rd.family("geometric"), counts, stats.geom(1 / (1 + mean), loc=-1).pmf),
}

_, grid = plt.subplots(2, 4, figsize=(11, 5), sharex=True, layout="constrained")
for (name, (family, x, density)), (top, bottom) in zip(cases.items(), grid.T, strict=True):
    top.plot(x, family.divergence.pairwise(x, [mean]), color="#0072B2")
    top.set(title=f"{family.divergence.name} ⇔ {name}", ylabel="d(x, μ)")
    bottom.plot(x, np.exp(family.log_density(x[:, None], [mean])), label="from d", color="#0072B2")
    dots = x[:: len(x) // 12]
    bottom.plot(dots, density(dots), "ko", markersize=4, label="scipy.stats")
    bottom.set(xlabel="x", ylabel="probability" if x is counts else "density")
grid[1, -1].legend(frameon=False)

plt.show()
