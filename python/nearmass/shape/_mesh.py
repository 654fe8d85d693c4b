"""Balls and ellipsoids as triangle meshes."""

from pathlib import Path

import numpy as np

from .._convert import Floats, Ints
from .._files import PathLike, replacing

# A mesh has about this many triangles, unless that leaves too few for a piece.
_TRIANGLES = 1_000_000
_HEADER = """\
ply
format binary_little_endian 1.0
element vertex {vertices}
property double x
property double y
property double z
element face {faces}
property list uchar int vertex_indices
end_header
"""


def shadows(sublevel: tuple[Floats, ...], dimension: int) -> tuple[Floats, Floats, Floats]:
    """The pieces of a model's `sublevel`, seen in their first coordinates.

    It returns their centres, their semi-axes, and the rotations whose columns are those axes.
    """
    centers = _first_coordinates(sublevel[0], dimension)
    if len(sublevel) == 2:
        semi_axes = np.repeat(sublevel[1][:, None], dimension, axis=1)
        return centers, semi_axes, np.tile(np.eye(dimension), (len(centers), 1, 1))
    arms = _first_coordinates(sublevel[1][:, :, None] * sublevel[2], dimension)
    rotations, semi_axes, _ = np.linalg.svd(arms.transpose(0, 2, 1))
    # A mirror would turn the surface inside out.
    rotations[:, :, -1] *= np.sign(np.linalg.det(rotations))[:, None]
    return centers, _first_coordinates(semi_axes, dimension), rotations


def _first_coordinates(array: Floats, count: int) -> Floats:
    missing = max(count - array.shape[-1], 0)
    return np.pad(array[..., :count], [(0, 0)] * (array.ndim - 1) + [(0, missing)])


def unit_sphere(rings: int) -> tuple[Floats, Ints]:
    """Vertices and outward triangles: two poles, and `rings` circles of latitude between them."""
    sides = 2 * rings + 2
    polar = np.linspace(0, np.pi, rings + 2)[1:-1, None]
    around = np.arange(sides) * (2 * np.pi / sides)
    height = np.repeat(np.cos(polar), sides, axis=1)
    circles = np.dstack([np.sin(polar) * np.cos(around), np.sin(polar) * np.sin(around), height])
    vertices = np.vstack([circles.reshape(-1, 3), [0, 0, 1], [0, 0, -1]])

    north, south = np.full(sides, rings * sides), np.full(sides, rings * sides + 1)
    west = np.vstack([north, np.arange(rings * sides).reshape(rings, sides), south])
    east = np.roll(west, -1, axis=1)
    upwards = np.dstack([west[:-2], west[1:-1], east[1:-1]])
    downwards = np.dstack([west[1:-1], east[2:], east[1:-1]])
    return vertices, np.vstack([upwards, downwards]).reshape(-1, 3)


def _unit_disc(sides: int) -> tuple[Floats, Ints]:
    around = np.arange(sides) * (2 * np.pi / sides)
    fan = np.arange(1, sides - 1)
    return np.c_[np.cos(around), np.sin(around)], np.c_[0 * fan, fan, fan + 1]


def placed(unit: Floats, centers: Floats, semi_axes: Floats, rotations: Floats) -> Floats:
    """(k, v, d): the vertices of a unit sphere or disc, moved onto each piece."""
    return np.asarray(unit @ (rotations * semi_axes[:, None]).transpose(0, 2, 1) + centers[:, None])


def save(sublevel: tuple[Floats, ...], path: PathLike, overwrite: bool) -> None:
    """Writes the pieces as a binary PLY file, in doubles so that survey coordinates survive."""
    count, dimension = sublevel[0].shape
    if Path(path).suffix.lower() != ".ply":
        raise ValueError(f"a mesh is a PLY file, so its name must end in .ply, got {path}")
    if dimension < 2:
        raise ValueError("a mesh needs a model of at least 2 dimensions, got 1")
    rings = int(np.clip(np.sqrt(_TRIANGLES / 4 / count), 3, 15))
    unit, triangles = _unit_disc(48) if dimension == 2 else unit_sphere(rings)
    vertices = _first_coordinates(placed(unit, *shadows(sublevel, unit.shape[1])), 3)

    faces = np.empty((count, len(triangles)), [("sides", "u1"), ("corners", "<i4", 3)])
    faces["sides"], faces["corners"] = 3, triangles + len(unit) * np.arange(count)[:, None, None]
    with replacing(path, overwrite) as file:
        file.write(_HEADER.format(vertices=count * len(unit), faces=faces.size).encode())
        file.write(vertices.astype("<f8").tobytes())
        file.write(faces.tobytes())
