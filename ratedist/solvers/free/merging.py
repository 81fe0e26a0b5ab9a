"""Atoms that are too close to tell apart."""

import numpy as np

from ratedist.geometry.divergence import Divergence
from ratedist.support.arrays import Floats, Integers


def groups(divergence: Divergence, atoms: Floats, priority: Floats, radius: float) -> Integers:
    """For each atom, the one that stands for it: the nearby atom of the highest priority."""
    apart = divergence.matrix(atoms, atoms)
    close = np.minimum(apart, apart.T) <= radius
    np.fill_diagonal(close, False)
    leader = np.arange(len(atoms))
    free = close.any(axis=1)
    crowded = np.flatnonzero(free)
    for atom in crowded[np.argsort(-priority[crowded], kind="stable")]:
        if free[atom]:
            members = close[atom] & free
            leader[members] = atom
            free[members] = free[atom] = False
    return leader


def merge_close(
    divergence: Divergence, marginal: Floats, atoms: Floats, radius: float
) -> tuple[Floats, Floats]:
    """Drop the empty atoms, and put those within ``radius`` of one another at their centroid."""
    if not marginal.all():
        marginal, atoms = marginal[marginal > 0], atoms[marginal > 0]
    if len(atoms) == 1:
        return marginal, atoms
    leader = groups(divergence, atoms, marginal, radius)
    leads = leader == np.arange(len(atoms))
    if leads.all():
        return marginal, atoms
    mass = np.bincount(leader, marginal, len(atoms))
    merged = atoms.copy()
    np.add.at(merged, leader, (marginal / mass[leader])[:, None] * (atoms - atoms[leader]))
    return mass[leads], np.clip(merged[leads], atoms.min(axis=0), atoms.max(axis=0))
