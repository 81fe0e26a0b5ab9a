"""
How fast does Blahut–Arimoto converge?
======================================

Each step gives an upper bound on R + βD and a proven lower bound. Here the distance between them
shrinks by a constant factor a step.
"""

import matplotlib.pyplot as plt

import ratedist as rd

solution = rd.solve([0.5, 0.3, 0.2], "hamming", beta=1.5, method="blahut-arimoto")

_, (left, right) = rd.plot.style.panels(2)
rd.plot.convergence(solution, ax=left)
rd.plot.convergence(solution, ax=right, gap=True)

plt.show()
