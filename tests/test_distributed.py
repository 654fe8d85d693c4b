import os
import signal

import dask
import dask.array as da
import numpy as np
import pytest
from distributed import Client
from hypothesis import given, settings
from hypothesis import strategies as st

import nearmass as nm
from nearmass import distributed
from support import clouds


@pytest.fixture
def client():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    # By default a worker waits half a minute to learn that its peer has died.
    with (
        dask.config.set({"distributed.comm.timeouts.connect": "4s"}),
        Client(n_workers=2, threads_per_worker=1, **options) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def cloud():
    X, _ = nm.datasets.torus(90_000, 6000, 0.01, random_state=0)
    return X[np.argsort(X[:, 0])], ((5, 30_000, 0, 12, 50_000, 15_983), (3,))


@settings(max_examples=40)
@given(X=clouds(dimensions=(1, 2, 3, 9)), data=st.data())
def test_any_chunking_is_exact(X, data):
    X = X[np.argsort(X[:, 0])] if data.draw(st.booleans()) else X
    cuts = sorted(data.draw(st.lists(st.integers(0, len(X)), max_size=6)))
    array = da.from_array(X, chunks=(tuple(np.diff([0, *cuts, len(X)]).tolist()), 2))
    q, keep = data.draw(st.integers(1, len(X))), data.draw(st.integers(2, len(X)))
    with dask.config.set(scheduler="synchronous"):
        np.testing.assert_allclose(distributed.dtm(array, q).compute(), nm.dtm(X, q), rtol=1e-12)
        if X.shape[1] <= 3:
            q = min(q, 64)
            np.testing.assert_array_equal(
                distributed.outliers(array, q, keep=keep).compute(), nm.outliers(X, q, keep=keep)
            )


def test_two_workers_agree_with_one_machine(client, cloud):
    X, chunks = cloud
    array = da.from_array(X, chunks=chunks)
    np.testing.assert_allclose(distributed.dtm(array, 20).compute(), nm.dtm(X, 20), rtol=1e-12)
    np.testing.assert_array_equal(
        distributed.outliers(array, keep=0.93).compute(), nm.outliers(X, keep=0.93)
    )
    assert (distributed.outliers(array).compute() != nm.outliers(X)).mean() <= 1e-4
    model = nm.kplm(X, k=30, q=20, max_iter=3, random_state=0)
    np.testing.assert_array_equal(distributed.evaluate(model, array).compute(), model(X))


def test_a_killed_worker_changes_nothing(client, cloud, tmp_path):
    X, chunks = cloud
    first_reads = tmp_path / "reads"

    def fragile(block):
        """The ninth read, which comes after the survey, takes its worker down."""
        with first_reads.open("ab") as file:
            file.write(b".")
        if first_reads.stat().st_size >= 9 and not (tmp_path / "killed").exists():
            (tmp_path / "killed").touch()
            os.kill(os.getpid(), signal.SIGTERM if os.name == "nt" else signal.SIGKILL)
        return block

    array = da.from_array(X, chunks=chunks).map_blocks(fragile, meta=X[:0])
    np.testing.assert_array_equal(
        distributed.outliers(array, keep=0.93).compute(), nm.outliers(X, keep=0.93)
    )
    assert (tmp_path / "killed").exists()


def test_rows_that_are_not_finite(cloud):
    X = cloud[0][::20].copy()
    X[1500] = np.nan
    array = da.from_array(X, chunks=1000)
    np.testing.assert_array_equal(
        distributed.outliers(array, keep=0.9).compute(), nm.outliers(X, keep=0.9)
    )
    with pytest.raises(ValueError, match="row 1500"):
        distributed.dtm(array, 5)
    with pytest.raises(ValueError, match="q must be"):
        distributed.outliers(array, len(X))
