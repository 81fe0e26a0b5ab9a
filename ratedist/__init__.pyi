from . import plot as plot
from .sources.points import Source as Source
from .support.errors import ConvergenceWarning as ConvergenceWarning

__version__: str
