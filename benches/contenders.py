"""How each program does each job.

A contender takes the inputs and returns `(work, answer)`. Only `work()` is timed; `answer` turns
its result into numbers that can be compared with the others', or is None.
"""

import os

import numpy as np

THREADS = int(os.environ.get("NEARMASS_BENCH_THREADS", os.process_cpu_count()))


def _some_rows(array):
    return np.array(array[:: 1 + len(array) // 2000], dtype=float)


# Indexes: `build(X)` gives `query(Q, k)`, which returns distances or their squares, and rows.


def _ckdtree(X):
    from scipy.spatial import cKDTree

    tree = cKDTree(X, balanced_tree=False, compact_nodes=False)
    return lambda Q, k: tree.query(Q, k, workers=THREADS if len(Q) > 1 else 1)


def _pykdtree(X):
    from pykdtree.kdtree import KDTree

    tree = KDTree(X)
    return lambda Q, k: tree.query(Q, k, sqr_dists=True)


def _napf(X):
    from napf import KDT

    tree = KDT(X, nthread=THREADS)
    return lambda Q, k: tree.knn_search(Q, k, THREADS if len(Q) > 1 else 1)


def _flannrust(X):
    from flannrust import KDTree

    tree = KDTree(X, threads=THREADS)
    return lambda Q, k: tree.query(Q, k, workers=THREADS if len(Q) > 1 else 1)


def _quitefastmst(X):
    from quitefastmst import knn_euclid

    return lambda Q, k: knn_euclid(X, k, Q, squared=True)


def _sklearn(algorithm):
    def build(X):
        from sklearn.neighbors import NearestNeighbors

        index = NearestNeighbors(algorithm=algorithm, n_jobs=THREADS).fit(X)
        return lambda Q, k: index.kneighbors(Q, k)

    return build


def _faiss(X):
    from faiss import IndexFlatL2

    index = IndexFlatL2(X.shape[1])
    index.add(X)
    return lambda Q, k: index.search(Q, k)


_INDEXES = {
    "cKDTree": (_ckdtree, 1),
    "pykdtree": (_pykdtree, 0.5),
    "napf": (_napf, 0.5),
    "flannrust": (_flannrust, 0.5),
    "quitefastmst": (_quitefastmst, 0.5),
    "sklearn kd_tree": (_sklearn("kd_tree"), 1),
    "sklearn ball_tree": (_sklearn("ball_tree"), 1),
    "sklearn brute": (_sklearn("brute"), 1),
    "faiss": (_faiss, 0.5),
}


def _nearmass(who):
    """The package and the options that a name such as 'nearmass brute' stands for."""
    import nearmass

    variant = who.removeprefix("nearmass").strip()
    options = {"n_jobs": 1 if variant == "1 thread" else THREADS}
    return nearmass, options | ({"method": variant} if "_" in variant or variant == "brute" else {})


def _neighbors(who, X, k, Q):
    """A peer's distances to k points and their rows, a point's own left out. Also their power."""
    build, power = _INDEXES[who]
    build(X[:20].copy())  # Imports the library before the clock starts.
    if Q is not None:
        return lambda: [part.reshape(-1, k) for part in build(X)(Q, k)], power
    if who == "quitefastmst":
        return lambda: build(X)(None, k), power
    return lambda: [part[:, 1:] for part in build(X)(X, k + 1)], power


def knn(who, X, k, Q=None):
    if who.startswith("nearmass"):
        nm, options = _nearmass(who)
        return lambda: nm.knn(X, k, Q, **options)[0], _some_rows
    work, power = _neighbors(who, X, k, Q)
    return work, lambda found: _some_rows(found[0]) ** power


def single_queries(who, X, k, Q):
    rows = [Q[row : row + 1] for row in range(len(Q))]
    if who == "nearmass":
        index = _nearmass(who)[0].NeighborIndex(X)
        query, power = (lambda Q, k: index.query(k, Q)), 1
    else:
        query, power = _INDEXES[who][0](X), _INDEXES[who][1]
    return lambda: [query(row, k)[0] for row in rows], lambda found: np.ravel(found) ** power


def dtm(who, X, q, Q=None, decay=None):
    """With a `decay`, the points weigh exp(-decay x)."""
    if who.startswith("nearmass"):
        nm, options = _nearmass(who)
        weights = None if decay is None else np.exp(-decay * X[:, 0])
        return lambda: nm.dtm(X, q, Q, weights=weights, **options), _some_rows
    neighbors, power = _neighbors(who, X, q - (Q is None), Q)

    def work():
        found = neighbors()[0]
        return np.sqrt((np.einsum("ij,ij->i", found, found) if power == 1 else found.sum(1)) / q)

    return work, _some_rows


def radius(who, X, r):
    """Sorted neighbours with distances. SciPy has no such call, and gets off with less."""
    if who.startswith("nearmass"):
        nm, options = _nearmass(who)
        return lambda: nm.NeighborIndex(X, **options).query_radius(r, X), lambda f: f[2][-1]
    if who == "cKDTree":
        from scipy.spatial import cKDTree

        def work():
            tree = cKDTree(X, balanced_tree=False)
            return tree.sparse_distance_matrix(tree, r, output_type="ndarray")

        return work, len
    from sklearn.neighbors import NearestNeighbors

    index = NearestNeighbors(radius=r, n_jobs=THREADS)
    return lambda: index.fit(X).radius_neighbors(X, sort_results=True)[0], lambda f: sum(
        map(len, f)
    )


def graph(who, X, k):
    """For a peer, its search and the least that makes a sparse matrix of it."""
    if who == "nearmass":
        nm, options = _nearmass(who)
        return lambda: nm.NeighborIndex(X, **options).graph(k), np.sum
    from scipy.sparse import csr_matrix

    neighbors, power = _neighbors(who, X, k, None)

    def work():
        found, rows = neighbors()
        distances = found if power == 1 else np.sqrt(found)
        return csr_matrix((distances.ravel(), rows.ravel(), np.arange(0, rows.size + 1, k)))

    return work, np.sum


def cover_tree(who, X, k=0):
    """Builds every level, and then finds k neighbours of each point if k is given."""
    if who == "mlpack":
        from mlpack import knn

        search = {"k": k} if k else {}
        return lambda: knn(reference=X, tree_type="cover", **search)[
            "distances"
        ], _some_rows if k else None
    nm, options = _nearmass(who)
    if k:
        return lambda: nm.CoverTree(X, **options).query(k)[0], _some_rows
    return lambda: len(nm.CoverTree(X, **options)), None


def edges(who, X, k):
    """All pairs within the typical distance to the k-th neighbour, from a tree that is built."""
    nm, options = _nearmass(who)
    reach = np.median(nm.knn(X, k)[0][:, -1]) * 1.000001
    if who == "cKDTree":
        from scipy.spatial import cKDTree

        tree = cKDTree(X)
        return lambda: tree.query_pairs(reach, output_type="ndarray"), len
    cover = nm.CoverTree(X, **options)
    cover.query(1, X[:1])
    return lambda: cover.edges(-1, reach)[0], len
