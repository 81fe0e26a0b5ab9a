"""Many slopes of the free problem whose points are distributions, under KL."""

from ratedist.solvers.free import FreeProblem


class AnnealedProblem(FreeProblem):
    """The bottleneck's problem."""
