from . import plot as plot
from .bottlenecks.agglomerative import AgglomerativeBottleneck as AgglomerativeBottleneck
from .bottlenecks.gaussian import GaussianBottleneck as GaussianBottleneck
from .bottlenecks.gaussian import gaussian_bottleneck as gaussian_bottleneck
from .bottlenecks.table import JointTable as JointTable
from .geometry.custom import Bregman as Bregman
from .geometry.divergence import Divergence as Divergence
from .geometry.generators import PNorm as PNorm
from .geometry.generators import QuasiNorm as QuasiNorm
from .geometry.product import Product as Product
from .geometry.quadratic import Mahalanobis as Mahalanobis
from .geometry.registry import divergence as divergence
from .sources.points import Source as Source
from .support.errors import ConvergenceWarning as ConvergenceWarning

__version__: str
from .coding.curve import Curve as Curve
from .coding.curve import curve as curve
from .coding.solution import Solution as Solution
from .coding.solve import solve as solve
