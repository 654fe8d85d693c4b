"""How each program does each job.

A contender takes the inputs and returns `(work, answer)`. Only `work()` is timed; `answer` turns
its result into numbers that can be compared with the others', or is None.
"""

import os
import warnings

import numpy as np

THREADS = int(os.environ.get("NEARMASS_BENCH_THREADS", os.cpu_count()))


def _some_rows(array):
    return np.array(array[:: 1 + len(array) // 2000], dtype=float)


# Indexes: `build(X)` gives `query(Q, k)`, which returns distances or their squares.


def _ckdtree(X):
    from scipy.spatial import cKDTree

    tree = cKDTree(X, balanced_tree=False, compact_nodes=False)
    return lambda Q, k: tree.query(Q, k, workers=THREADS if len(Q) > 1 else 1)[0]


def _pykdtree(X):
    from pykdtree.kdtree import KDTree

    tree = KDTree(X)
    return lambda Q, k: tree.query(Q, k, sqr_dists=True)[0]


def _napf(X):
    from napf import KDT

    tree = KDT(X, nthread=THREADS)
    return lambda Q, k: tree.knn_search(Q, k, THREADS if len(Q) > 1 else 1)[0]


def _flannrust(X):
    from flannrust import KDTree

    tree = KDTree(X, threads=THREADS)
    return lambda Q, k: tree.query(Q, k, workers=THREADS if len(Q) > 1 else 1)[0]


def _quitefastmst(X):
    from quitefastmst import knn_euclid

    return lambda Q, k: knn_euclid(X, k, Q, squared=True)[0]


def _sklearn(algorithm):
    def build(X):
        from sklearn.neighbors import NearestNeighbors

        index = NearestNeighbors(algorithm=algorithm, n_jobs=THREADS).fit(X)
        return lambda Q, k: index.kneighbors(Q, k)[0]

    return build


def _faiss(X):
    from faiss import IndexFlatL2

    index = IndexFlatL2(X.shape[1])
    index.add(X.astype(np.float32))
    return lambda Q, k: index.search(Q.astype(np.float32), k)[0]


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
    """A peer's distances to k points, of which a point's own is left out. Also their power."""
    build, power = _INDEXES[who]
    build(X[:20].copy())  # Imports the library before the clock starts.
    if Q is not None:
        return lambda: build(X)(Q, k).reshape(-1, k), power
    if who == "quitefastmst":
        return lambda: build(X)(None, k), power
    return lambda: build(X)(X, k + 1)[:, 1:], power


def knn(who, X, k, Q=None):
    if who.startswith("nearmass"):
        nm, options = _nearmass(who)
        return lambda: nm.knn(X, k, Q, **options)[0], _some_rows
    work, power = _neighbors(who, X, k, Q)
    return work, None if who == "faiss" else lambda found: _some_rows(found) ** power


def single_queries(who, X, k, Q):
    rows = [Q[row : row + 1] for row in range(len(Q))]
    if who == "nearmass":
        index = _nearmass(who)[0].NeighborIndex(X)
        query, power = (lambda Q, k: index.query(k, Q)[0]), 1
    else:
        query, power = _INDEXES[who][0](X), _INDEXES[who][1]
    return lambda: [query(row, k) for row in rows], lambda found: np.ravel(found) ** power


def dtm(who, X, q, Q=None):
    if who.startswith("nearmass"):
        nm, options = _nearmass(who)
        return lambda: nm.dtm(X, q, Q, **options), _some_rows
    neighbors, power = _neighbors(who, X, q - (Q is None), Q)

    def work():
        found = neighbors()
        return np.sqrt((np.einsum("ij,ij->i", found, found) if power == 1 else found.sum(1)) / q)

    return work, _some_rows


def radius(who, X, r):
    """Sorted neighbours with distances. SciPy has no such call, and gets off with less."""
    if who == "nearmass":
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
    if who == "nearmass":
        nm, options = _nearmass(who)
        return lambda: nm.NeighborIndex(X, **options).graph(k), np.sum
    if who == "cKDTree":
        from scipy.sparse import csr_matrix
        from scipy.spatial import cKDTree

        def work():
            found, rows = cKDTree(X, balanced_tree=False).query(X, range(2, k + 2), workers=THREADS)
            return csr_matrix((found.ravel(), rows.ravel(), np.arange(0, rows.size + 1, k)))

        return work, np.sum
    from sklearn.neighbors import kneighbors_graph

    return lambda: kneighbors_graph(X, k, mode="distance", n_jobs=THREADS), np.sum


def _lifted_search(means, variances, X):
    from scipy.spatial import cKDTree

    return cKDTree(np.c_[means, np.sqrt(variances)]).query(
        np.c_[X, np.zeros(len(X))], workers=THREADS
    )


def _scipy_kpdtm(X, centers, q, keep, passes):
    """The trimmed k-PDTM as one would vectorise it with SciPy."""
    from scipy.spatial import cKDTree

    tree = cKDTree(X, balanced_tree=False, compact_nodes=False)
    for _ in range(passes):
        near = X[np.sort(tree.query(centers, q, workers=THREADS)[1], axis=1)]
        values, labels = _lifted_search(near.mean(axis=1), near.var(axis=1).sum(axis=1), X)
        kept = np.argpartition(values, keep - 1)[:keep]
        labels, points = labels[kept], X[kept]
        counts = np.bincount(labels)
        sums = np.column_stack([np.bincount(labels, column) for column in points.T])
        centers = sums[counts > 0] / counts[counts > 0, None]
    return np.mean(values[kept] ** 2)


def fit(who, X, k, passes=20, q=20):
    """Passes from the same centres. A run that stops early is scaled up to all its passes."""
    centers = X[np.random.default_rng(0).choice(len(X), k, replace=False)]
    keep = round(0.9 * len(X))
    warnings.simplefilter("ignore")
    if who == "SciPy k-PDTM":
        return lambda: _scipy_kpdtm(X, centers, q, keep, passes), float
    if who == "KMeans":
        from sklearn.cluster import KMeans

        estimator = KMeans(k, init=centers, n_init=1, max_iter=passes, tol=0)
        return lambda: Partial(estimator.fit(X), estimator.n_iter_ / passes), None
    if who == "GaussianMixture":
        from sklearn.mixture import GaussianMixture

        # Three passes of its slow iteration tell its time for each.
        starts = {"means_init": centers, "weights_init": np.full(k, 1 / k)}
        starts["precisions_init"] = np.tile(np.eye(X.shape[1]) * 100, (k, 1, 1))
        mixture = GaussianMixture(k, max_iter=3, tol=0, **starts)
        # Its `fit` ends with one more E-step, which is counted as a fourth pass.
        return lambda: Partial(mixture.fit(X), 4 / passes), None
    nm, options = _nearmass(who)
    function = nm.kplm if "kplm" in who else nm.kpdtm

    def work():
        model = function(X, k=k, q=q, keep=keep, init=centers, max_iter=passes, **options)
        return Partial(model, model.n_iter / passes)

    return work, None if "kplm" in who else lambda partial: partial.result.cost


class Partial:
    """The result of a run that did only a share of the work."""

    def __init__(self, result, share):
        self.result, self.share = result, share


def start(who, X, k):
    """The automatic start with the one pass that must follow it, beside the DTM."""
    nm, options = _nearmass(who)
    if who == "nearmass dtm":
        return lambda: nm.dtm(X, 20, **options), None
    return lambda: nm.kpdtm(X, k=k, q=20, keep=0.9, max_iter=1, random_state=0, **options), None


def evaluate(who, X, k, Q):
    nm, options = _nearmass("nearmass")
    model = (nm.kplm if "kplm" in who else nm.kpdtm)(
        X, k=k, q=20, keep=0.9, max_iter=10, random_state=0
    )
    if who == "cKDTree":
        return lambda: _lifted_search(model.means, model.variances, Q)[0], _some_rows
    return lambda: model(Q, **options), None if "kplm" in who else _some_rows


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
    nm, options = _nearmass("nearmass")
    reach = np.median(nm.knn(X, k)[0][:, -1]) * 1.000001
    if who == "cKDTree":
        from scipy.spatial import cKDTree

        tree = cKDTree(X)
        return lambda: tree.query_pairs(reach, output_type="ndarray"), len
    cover = nm.CoverTree(X, **options)
    cover.query(1, X[:1])
    return lambda: cover.edges(-1, reach)[0], len
