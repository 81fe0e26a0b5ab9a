"""
What do the three classic clusterings share?
============================================

Each is Bregman k-means with its own divergence. The centres are always plain means, and the cells
always have straight sides.
"""

import matplotlib.pyplot as plt
import numpy as np

import ratedist as rd

rng = np.random.default_rng(0)
positions = np.repeat([[0, 0], [4, 1], [1, 4], [5, 5]], 80, axis=0) + rng.normal(size=(320, 2))
topics = [[12, 2, 2], [2, 12, 2], [2, 2, 12], [9, 9, 9]]
word_shares = np.vstack([rng.dirichlet(topic, 80) for topic in topics])
spectra = rng.gamma(10, np.repeat([[1, 1], [4, 1], [1, 4], [4, 4]], 80, axis=0) / 10)
cases = {
    "k-means: squared error": (rd.KMeans(4, random_state=0), positions),
    "information-theoretic: KL": (rd.InformationTheoreticClustering(4), word_shares),
    "Linde–Buzo–Gray: Itakura–Saito": (rd.LindeBuzoGray(4), spectra),
}

_, panels = rd.plot.style.panels(3)
for (title, (model, points)), ax in zip(cases.items(), panels, strict=True):
    rd.plot.voronoi(model.divergence, model.fit(points).cluster_centers_, points, ax=ax)
    ax.set_title(title)

plt.show()
