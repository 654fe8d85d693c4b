"""What the commands do, as functions: files in, files out, and a summary.

Several inputs are one cloud, whether they are tiles or overlap. A cloud that does not fit in
`memory` is cut into parts, with the same result. All outputs appear together at the end,
so a job that fails or is stopped changes no file.

Every job takes these keywords.

| keyword | |
|---|---|
| `columns` | the coordinates: names, positions from 0, or `"all"`; by default x, y and z |
| `memory` | the most for all processes, in bytes or as `"2GB"`; by default 70% of what is free |
| `scheduler` | the address of a Dask scheduler whose workers see the files under the same paths |
| `overwrite` | whether outputs may replace files |
| `n_jobs` | the most threads; with a `scheduler`, those of each task (by default 1) |
| `progress` | whether to draw a bar |
"""

from ._compare import compare
from ._denoise import denoise
from ._features import features
from ._fit import fit
from ._score import score

__all__ = ["compare", "denoise", "features", "fit", "score"]
