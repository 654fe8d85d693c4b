# One stub for each part of src/python.
# ruff: noqa: F403, F405
from ._stubs.cover import *
from ._stubs.laz import *
from ._stubs.measures import *
from ._stubs.models import *
from ._stubs.parts import *
from ._stubs.searches import *
from ._stubs.topology import *

__all__ = [
    "DEFAULT_Q",
    "RATIO_AG",
    "RATIO_AU",
    "VERSION",
    "Cloud",
    "EdgeStream",
    "Index",
    "Kept",
    "LazCodec",
    "Level",
    "Model",
    "Novelty",
    "Table",
    "Tree",
    "Workers",
    "answer",
    "bytes_per_point",
    "cder_evaluate",
    "cder_fit",
    "cder_predict",
    "cder_transform",
    "check_choice",
    "check_flag_complex",
    "check_persistence",
    "check_size",
    "clusters",
    "compare",
    "cost_curve",
    "dtm_filtration",
    "dtm_of_others",
    "fit",
    "free_memory",
    "graph_persistence",
    "keep_count",
    "landmarks",
    "local_geometry",
    "local_moments",
    "loops",
    "model_filtration",
    "model_persistence",
    "outliers",
    "persistence0",
    "sparse_complex",
]

VERSION: str
RATIO_AG: float
RATIO_AU: float
