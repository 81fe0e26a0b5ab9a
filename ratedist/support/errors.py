"""The package's warning."""


class ConvergenceWarning(UserWarning):
    """An iteration ran out of steps before it reached its tolerance."""
