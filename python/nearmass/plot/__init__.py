"""Pictures of points, functions, pieces and diagrams.

Each function draws on `ax`, or on a new figure, and returns the axes. Three-dimensional data get
3-D axes; on flat axes, and in higher dimension, the first two coordinates are shown.
"""

from .._extras import needs

with needs("plot"):
    from ._charts import cost_curve, persistence
    from ._fields import field, values
    from ._loops import loops
    from ._pieces import sublevel

__all__ = ["cost_curve", "field", "loops", "persistence", "sublevel", "values"]
