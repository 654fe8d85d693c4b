"""The diagram of a model. That of balls in up to three dimensions is of their union itself."""

import math
from typing import TYPE_CHECKING

import numpy as np

from .. import _core
from .._convert import Floats, How, Ints
from .._extras import needs
from . import _gudhi
from ._diagram import Fields, Wanted
from ._filtration import Filtration

if TYPE_CHECKING:
    from gudhi import SimplexTree

# The alpha complex of a surface or a solid has no more simplices for each vertex. That of exact
# curves in space can grow as the square, which a sample shows.
_USUAL_SIMPLICES, _SAMPLE = 30, 128
# GUDHI takes about a second for so many.
_MOST_EXTRA_SIMPLICES = 200_000


def diagram_fields(model: _core.Model, wanted: Wanted, run: How) -> Fields:
    max_dimension, _, field = wanted
    holes = None
    if max_dimension > 0 and _suits_alpha(model):
        tree, unit = _alpha_complex(model)
        holes = [unit * np.sqrt(bars) for bars in _gudhi.bars(tree, max_dimension, field)[1:]]
    return _core.model_persistence(model, holes, wanted, run)


def loops_of(model: _core.Model, bars: Floats, wanted: Wanted, run: How) -> list[Floats]:
    graph = _alpha_graph(model, wanted[1]) if _suits_alpha(model) else None
    return _core.loops(model, graph, bars, wanted, run)


def _suits_alpha(model: _core.Model) -> bool:
    count, dimension = model.array("means").shape
    if dimension > 3 or model.array("covariances") is not None:
        return False
    if dimension < 3 or count**2 <= _MOST_EXTRA_SIMPLICES:
        return True
    sample = np.random.default_rng(0).choice(count, _SAMPLE, replace=False)
    tree, _ = _alpha_complex(model, sample)
    extra: int = tree.num_simplices() - _USUAL_SIMPLICES * _SAMPLE
    return extra * (count / _SAMPLE) ** 2 <= _MOST_EXTRA_SIMPLICES


def _alpha_complex(
    model: _core.Model, pieces: Ints | slice = slice(None)
) -> tuple["SimplexTree", float]:
    """The nerve of the growing balls. Its values are squares, in the unit that comes with it."""
    with needs("gudhi"):
        from gudhi import AlphaComplex

    means, variances = model.array("means")[pieces], model.array("weights")[pieces]
    # In a power of two as the unit, nothing overflows and no digit changes.
    unit = 2.0 ** np.frexp(max(np.ptp(means, axis=0).max(), np.sqrt(variances.max())))[1]
    points, weights = (means - means[0]) / unit, -variances / unit / unit
    return _gudhi.interruptibly(
        lambda: AlphaComplex(points=points, weights=weights, precision="safe").create_simplex_tree()
    ), unit


def _alpha_graph(model: _core.Model, max_value: float | None) -> Filtration:
    tree, unit = _alpha_complex(model)
    edges = [(*ends, square) for ends, square in tree.get_skeleton(1) if len(ends) == 2]
    pairs, levels = np.array(edges)[:, :2].astype(np.int64), unit * np.sqrt(np.array(edges)[:, 2])
    is_early = levels <= (math.inf if max_value is None else max_value)
    births = np.sqrt(model.array("weights"))
    ids = np.arange(len(births))
    return Filtration(births, ids, ids + math.inf, pairs[is_early], levels[is_early], "radius")
