"""Atoms that are too close to tell apart."""

import numpy as np

from ratedist.core.evaluation import Law
from ratedist.geometry.divergence import Divergence
from ratedist.geometry.remainders import quiet
from ratedist.support.arrays import Floats, Integers


def groups(
    divergence: Divergence, atoms: Floats, priority: Floats, radius: Floats | float
) -> Integers:
    """For each atom, the one that stands for it: the nearby atom of the highest priority.

    Two atoms are near if the divergence between them is within the ``radius`` of both.
    """
    leader = np.arange(len(atoms))
    if len(atoms) < 2:
        return leader
    apart = divergence.matrix(atoms, atoms)
    close = np.minimum(apart, apart.T) <= radius
    close &= close.T
    np.fill_diagonal(close, False)
    free = close.any(axis=1)
    crowded = np.flatnonzero(free)
    for atom in crowded[np.argsort(-priority[crowded], kind="stable")]:
        if free[atom]:
            members = close[atom] & free
            leader[members] = atom
            free[members] = free[atom] = False
    return leader


@quiet
def merged(divergence: Divergence, law: Law, radius: Floats | float) -> Law:
    """The law in order, without empty atoms, and with near ones put at their centroid."""
    order = law.atoms[:, 0].argsort(kind="stable")
    order = order[law.marginal[order] > 0]
    marginal, atoms = law.marginal[order] / law.marginal.sum(), law.atoms.take(order, 0)
    radii = radius[order] if isinstance(radius, np.ndarray) else np.full(len(order), radius)
    is_ordered = atoms.shape[1] == 1 or divergence.is_separable  # by its first term
    if is_ordered and (divergence.terms(atoms[1:], atoms[:-1])[:, 0] > radii[1:]).all():
        return Law(marginal, atoms)
    leader = groups(divergence, atoms, marginal, radii)
    leads = leader == np.arange(len(atoms))
    if leads.all():
        return Law(marginal, atoms)
    mass = np.bincount(leader, marginal, len(atoms))
    means = atoms.copy()
    np.add.at(means, leader, (marginal / mass[leader])[:, None] * (atoms - atoms[leader]))
    return Law(mass[leads], np.clip(means[leads], atoms.min(axis=0), atoms.max(axis=0)))
