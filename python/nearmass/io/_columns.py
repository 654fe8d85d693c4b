"""Which columns are the coordinates."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from .._convert import Floats
from ._tables import Table

_MOST_LISTED = 30
_HEIGHT = re.compile(r"(z|h|rl)([\W_]|$)|.*(alt(itude)?\b|elev|height|depth)|.*[\W_]z$")
_PLAIN_HEIGHT = re.compile(r"(z|h|ele|elev(ation)?|alt(itude)?|height|depth)([\W_](m|ft|feet))?")
_ANGLES = {
    "x": re.compile(r"(decimal_?|gps_?)?(lon|lng|long|longitude)([\W_]?(deg(rees)?|dd|wgs84))?"),
    "y": re.compile(r"(decimal_?|gps_?)?(lat|latitude)([\W_]?(deg(rees)?|dd|wgs84))?"),
}


def plain(name: str) -> str:
    """A name without case, comment mark or unit: ' //X (m)' is 'x'."""
    return re.sub(r"\s*[(\[].*[)\]]$", "", name.strip().lstrip("#/% ")).casefold()


def angle_axes(names: Sequence[str]) -> list[str] | None:
    """x, y and z for a longitude, a latitude and at most one other column, in the names' order."""
    roles = [
        next((axis for axis, form in _ANGLES.items() if form.fullmatch(plain(name))), "z")
        for name in names
    ]
    return roles if sorted(roles) in (["x", "y"], ["x", "y", "z"]) else None


def metres_upwards(height: str) -> float:
    """Those in a unit of the column with this name."""
    unit = 0.3048 if re.search(r"(?i)[\W_](ft|feet)\W*$", height) else 1.0
    return -unit if "depth" in plain(height) else unit


def choose(names: Sequence[str], wanted: Sequence[str] | None) -> list[int]:
    """The positions of the coordinates among the columns."""
    listed = ", ".join(repr(name) for name in names[:_MOST_LISTED])
    found = f"the columns are {listed}{', ...' if len(names) > _MOST_LISTED else ''}"
    advice = f"{found}; choose with --columns (or columns=), by name, by position or 'all'"
    plain_names = [plain(name) for name in names]
    if wanted == ["all"]:
        return list(range(len(names)))
    if wanted is None:
        if list(names) == positions(len(names)) and len(names) <= 3:
            return list(range(len(names)))
        if not {"x", "y"} <= set(plain_names):
            forms = [*_ANGLES.values(), _PLAIN_HEIGHT]
            axes = [
                i for form in forms for i, name in enumerate(plain_names) if form.fullmatch(name)
            ]
            lacks_height = len(axes) == 2 and any(map(_HEIGHT.match, plain_names))
            if angle_axes([names[place] for place in axes]) and not lacks_height:
                return axes
            raise ValueError(f"it has no columns named x and y: {advice}")
        if "z" not in plain_names and any(
            _HEIGHT.match(name.replace("_", " ")) for name in plain_names
        ):
            raise ValueError(f"it has no column z, but one that may be a height: {advice}")
        places = [[i for i, name in enumerate(plain_names) if name == axis] for axis in "xyz"]
        if any(len(same) > 1 for same in places):
            raise ValueError(f"it has several columns for one axis: {advice}")
        return [same[0] for same in places if same]

    def place(column: str) -> int:
        exact = [i for i, name in enumerate(names) if name.strip() == column.strip()]
        loose = [i for i, name in enumerate(plain_names) if name == plain(column)]
        same = exact or loose or [i for i in range(len(names)) if str(i) == column.strip()]
        if len(same) != 1:
            raise ValueError(f"it has {len(same) or 'no'} columns {column!r}: {found}")
        return same[0]

    chosen = [place(column) for column in wanted]
    if not chosen or len(set(chosen)) < len(chosen):
        raise ValueError(f"columns must name at least one column, and none twice, got {wanted}")
    return chosen


def are_numbered(rows: Floats) -> bool:
    """Whether the first column counts the rows, with a few gaps, and is no axis of a grid."""
    steps = np.diff(rows[:, 0])
    counts_up = len(steps) > 0 and (steps >= 1).all() and np.median(steps) == 1
    return bool(counts_up and (rows[:, 1] != rows[0, 1]).any())


def positions(count: int) -> list[str]:
    """The names of columns that have none."""
    return [str(position) for position in range(count)]


def make_way(names: Sequence[str], added: Sequence[str]) -> dict[str, str]:
    """New names for the columns whose names are about to be used again."""
    renamed: dict[str, str] = {}
    for name in (name for name in names if name.strip() in added):
        base = f"original_{name.strip()}"
        candidates = (
            f"{base}_{number}" if number > 1 else base for number in range(1, len(names) + 2)
        )
        renamed[name] = next(new for new in candidates if new not in (*names, *added))
    return renamed


def distinct(names: Sequence[str]) -> list[str]:
    """The names, with its position after each that is empty or repeated."""
    counts = Counter(name.strip() for name in names)
    return [
        name.strip() if name.strip() and counts[name.strip()] == 1 else f"{name.strip()}_{place}"
        for place, name in enumerate(names)
    ]


def would_pass_for_an_axis(width: int, added: Table) -> bool:
    """Whether a new nameless column would be read as a coordinate. Marks after x and y are not."""
    first = next(iter(added.values()), None)
    return first is not None and width < (2 if first.dtype == "u1" else 3)
