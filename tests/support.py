"""Brute-force references and inputs that the tests share."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import strategies as st

ROOT = Path(__file__).parent.parent
DATA = Path(os.environ.get("NEARMASS_DATA", ROOT.parent / "shared" / "data"))


def data_file(name):
    if not (DATA / name).exists():
        pytest.skip(f"{name} is not in the folder NEARMASS_DATA")
    return DATA / name


def golden(name):
    cases = json.loads((ROOT / "tests" / "golden" / f"{name}.json").read_text())["cases"]
    return pytest.mark.parametrize("case", cases, ids=[case["name"] for case in cases])


def line(*values):
    return np.array(values, dtype=float)[:, None]


def uniform(n, d, seed=0):
    return np.random.default_rng(seed).random((n, d))


def distances(A, B):
    squares = np.zeros((len(A), len(B)))
    for axis in range(A.shape[1]):
        squares += (A[:, None, axis] - B[None, :, axis]) ** 2
    return np.sqrt(squares)


def brute_knn(X, k, queries=None):
    table = distances(X if queries is None else queries, X)
    if queries is None:
        np.fill_diagonal(table, np.inf)
    indices = np.argsort(table, axis=1, kind="stable")[:, :k]
    return np.take_along_axis(table, indices, axis=1), indices


def brute_dtm(X, q, queries=None):
    return np.sqrt((brute_knn(X, q, X if queries is None else queries)[0] ** 2).mean(axis=1))


def powers(model, X):
    """The score of every piece at every point."""
    offsets = X[:, None] - model.means
    if hasattr(model, "variances"):
        return (offsets**2).sum(axis=2) + model.variances
    inverses = np.linalg.inv(model.covariances)
    return np.einsum("nki,kij,nkj->nk", offsets, inverses, offsets) + model.weights


def assert_same(got, expected):
    for a, b in zip(got, expected, strict=True):
        np.testing.assert_array_equal(a, b, strict=True)


@st.composite
def clouds(draw, dimensions=(1, 2, 3, 4, 9, 33, 70), most=150):
    """Clouds with ties, duplicates, clusters and far points."""
    random = np.random.default_rng(draw(st.integers(0, 2**32)))
    shape = draw(st.integers(2, most)), draw(st.sampled_from(dimensions))
    X = random.standard_normal(shape)
    match draw(st.sampled_from(["plain", "grid", "tenths", "copies", "scales"])):
        case "grid":
            return np.round(X * 2)
        case "tenths":
            return np.round(X * 3) * 0.1
        case "copies":
            return X[random.integers(0, 1 + len(X) // 20, len(X))]
        case "scales":
            return X * 10.0 ** random.integers(-6, 6, (len(X), 1))
    return X


def run_python(code, timeout=120, **environment):
    """The output of a script in a process of its own."""
    done = subprocess.run(
        [sys.executable, "-c", code],
        capture_output=True,
        text=True,
        timeout=timeout,
        env={**os.environ, **environment},
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()
