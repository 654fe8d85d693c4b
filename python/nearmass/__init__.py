"""Which points of a noisy cloud are signal, and what shape do they form?

Points are anything that `numpy.asarray` turns into an (n, d) array of real numbers. Long calls
release the GIL, stop on Ctrl-C, and take two keywords: `n_jobs` caps their threads (`None` or -1
uses every core), and `progress=True` draws a bar. No result depends on the thread count.

The modules `classic`, `datasets`, `distributed`, `estimators`, `io`, `jobs` and `plot` load on
first use.
"""

from importlib import import_module
from typing import Any

from ._change import Change, compare
from ._core import RATIO_AG as ratio_Ag
from ._core import RATIO_AU as ratio_Au
from ._core import VERSION as __version__
from ._measure import LocalGeometry, dtm, local_geometry, local_moments
from ._neighbors import NeighborIndex, knn
from ._outliers import outlier_scores, outliers
from ._pickles import register_moved_modules
from .cover._cder import CDER
from .cover._cloud import PointCloud
from .cover._level import CoverLevel
from .cover._tree import CoverTree
from .shape._diagram import Diagram
from .shape._filtration import Filtration, dtm_filtration
from .shape._fit import cost_curve, kpdtm, kplm, persistence
from .shape._landmarks import landmarks, sparse_complex
from .shape._models import Balls, Ellipsoids, Model, load

register_moved_modules()

__all__ = [
    "CDER",
    "Balls",
    "Change",
    "CoverLevel",
    "CoverTree",
    "Diagram",
    "Ellipsoids",
    "Filtration",
    "LocalGeometry",
    "Model",
    "NeighborIndex",
    "PointCloud",
    "__version__",
    "compare",
    "cost_curve",
    "dtm",
    "dtm_filtration",
    "knn",
    "kpdtm",
    "kplm",
    "landmarks",
    "load",
    "local_geometry",
    "local_moments",
    "outlier_scores",
    "outliers",
    "persistence",
    "ratio_Ag",
    "ratio_Au",
    "sparse_complex",
]


def __getattr__(name: str) -> Any:
    if name in {"classic", "datasets", "distributed", "estimators", "io", "jobs", "plot"}:
        return import_module(f".{name}", __name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
