"""Three classic algorithms, each `BregmanKMeans` with its divergence chosen."""

from typing import Any

from numpy.typing import ArrayLike

from ratedist.learning.kmeans import BregmanKMeans


class _Preset(BregmanKMeans):
    """Takes its divergence from the class, so that it is not a parameter."""

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: str | ArrayLike = "k-means++",
        n_init: int = 10,
        max_iter: int = 300,
        tol: float = 1e-4,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.n_jobs = n_jobs


class KMeans(_Preset):
    """k-means: `BregmanKMeans` with squared error."""

    divergence = "squared"


class InformationTheoreticClustering(_Preset):
    """`BregmanKMeans` with KL, on non-negative rows that it scales to sum to 1.

    ``inertia_`` over the total weight is the information lost, I(X;Y) − I(T;Y), in nats.
    """

    divergence = "kl"
    _rows_have_any_scale = True

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = True
        return tags


class LindeBuzoGray(_Preset):
    """A codebook for power spectra: `BregmanKMeans` with Itakura–Saito, grown by splitting."""

    divergence = "itakura-saito"

    def __init__(self, n_clusters: int = 8, *, max_iter: int = 300, tol: float = 1e-4) -> None:
        super().__init__(n_clusters, init="split", max_iter=max_iter, tol=tol)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = True
        return tags
