"""Opens stored pickles, which name each class by the module that it had when they were written."""

import sys
from importlib import import_module

_MOVED = {
    "_cder": "cover._cder",
    "_cloud": "cover._cloud",
    "_cover_tree": "cover._tree",
    "_diagram": "shape._diagram",
    "_filtration": "shape._filtration",
    "_fit": "shape._fit",
    "_landmarks": "shape._landmarks",
    "_models": "shape._models",
}


def register_moved_modules() -> None:
    for stored, current in _MOVED.items():
        sys.modules[f"nearmass.{stored}"] = import_module(f"nearmass.{current}")
