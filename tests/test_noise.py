"""What the noise rule marks, what it leaves, and what it must not depend on."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import nearmass as nm
import noise_cases as cases
from nearmass.estimators import DTMOutlierDetector
from noise_cases import directions, read_scan, seeded, terrain, with_noise
from support import brute_knn, clouds, data_file, uniform

seeds = pytest.mark.parametrize("seed", range(3))


def f1(marks, is_noise):
    return 2 * (marks & is_noise).sum() / (marks.sum() + is_noise.sum())


def survey(seed):
    """Ground under haze, with a clump: each of the rule's three tests marks something."""
    random = np.random.default_rng(seed)
    ground = terrain(random, 6000, 40)
    haze = random.uniform([0, 0, -12], [40, 40, 20], (500, 3))
    return np.vstack([ground, haze, random.normal([20, 20, 60], 0.3, (30, 3))])


@pytest.mark.parametrize("d", [1, 2, 3, 6, 40])
def test_a_lone_point_scores_its_isolation(d):
    X = np.vstack([uniform(300, d), 9 * np.eye(d)[:1]])
    distances, rows = brute_knn(X, 20)
    radii = np.sqrt((distances**2).mean(axis=1))
    alone = 1 / (radii[rows] / distances).mean(axis=1) / 2.2
    scores = nm.outlier_scores(X)
    assert (scores >= alone * (1 - 1e-6)).all()
    assert scores[-1] >= alone[-1] * (1 - 1e-6) > 1 and (scores[:-1] < 1).all()
    if d == 3:
        assert scores[-1] == pytest.approx(alone[-1], rel=1e-6)


@pytest.mark.parametrize(
    "scene",
    [
        cases.street,
        cases.seabed,
        cases.power_line,
        cases.river,
        cases.low_points,
        cases.zero_records,
        cases.saturated_pixels,
        cases.no_data,
        cases.sky_blobs,
    ],
)
def test_sparse_surfaces_stay_and_strays_go(scene):
    points, is_noise = scene(seeded("test"))
    marks = nm.outliers(points)
    assert f1(marks, is_noise) > 0.85 and marks[~is_noise].mean() < 0.001


@pytest.mark.parametrize("name", ["street_scan.csv", "room_scan.pcd", "autzen_110k.laz"])
def test_real_scans(name):
    for kind, _, points, is_noise, *_ in with_noise(name, read_scan(data_file(name))):
        marks = nm.outliers(points)
        assert marks.mean() < 0.003 if kind == "clean" else f1(marks, is_noise) > 0.65


def test_a_thick_far_wall_is_no_background():
    points, is_veil = cases.veil(seeded("test"))
    assert nm.outliers(points[~is_veil]).mean() < 0.001
    assert nm.outliers(read_scan(data_file("stereo_scene_organised.pcd"))).mean() < 0.002


def test_the_artefacts_of_a_survey_go():
    scan = nm.io.read(data_file("ign_artefacts_37k.laz"))
    assert f1(nm.outliers(scan.points), scan.classes == 65) > 0.88


@pytest.mark.parametrize("size", [2, 3, 10, 19, 21, 25, 60, 65, 200])
def test_a_clump_that_is_many_times_its_width_away_goes(size):
    random = np.random.default_rng(size)
    X = np.vstack(
        [terrain(random, 20_000, 60), random.normal([30, 30, 15 + 5 * size**0.5], 0.3, (size, 3))]
    )
    np.testing.assert_array_equal(np.flatnonzero(nm.outliers(X)), np.arange(20_000, len(X)))


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("count", [4, 10, 16])
def test_strays_stacked_high_above_the_ground_all_go(count, seed):
    X = terrain(np.random.default_rng(seed), 3000, 60)
    X[-count:, 2] += np.linspace(30, 300, count)
    assert np.flatnonzero(nm.outliers(X)).tolist() == list(range(3000 - count, 3000))


def test_strays_do_not_vouch_for_a_clump():
    random = np.random.default_rng(0)
    strays = random.uniform([0, 0, 12], [60, 60, 80], (300, 3))
    clump = random.normal([30, 30, 50], 0.2, (40, 3))
    assert nm.outliers(np.vstack([terrain(random, 20_000, 60), strays, clump]))[-40:].all()


def test_a_flat_patch_or_a_large_object_at_the_same_height_stays():
    random = np.random.default_rng(0)
    sign = random.normal([10, 10, 12], [0.5, 0.5, 0.005], (40, 3))
    crown = directions(random, 90, 3) + np.array([45, 45, 15])
    assert not nm.outliers(np.vstack([terrain(random, 40_000, 60), sign, crown])).any()


@pytest.mark.parametrize(
    ("height", "density", "step"), [(30, 10, 0.3), (25, 60, 0.2), (60, 20, 0.5)]
)
def test_a_wire_high_above_the_ground_stays(height, density, step):
    random, side = np.random.default_rng(0), (60_000 / density) ** 0.5
    along = np.arange(0, side, step)
    wire = np.column_stack([along, 0 * along + side / 2, height + 0.1 * along])
    X = np.vstack([terrain(random, 60_000, side), wire + random.normal(0, 0.03, wire.shape)])
    assert not nm.outliers(X)[60_000:].any()


def test_smooth_ground_whose_spacing_grows_with_range_is_no_clutter():
    random = np.random.default_rng(0)
    places = directions(random, 30_000, 2) * cases.log_uniform(random, 2, 30, (30_000, 1))
    assert nm.outliers(np.column_stack([places, random.normal(0, 0.003, 30_000)])).mean() < 0.001


def test_the_example_of_the_method_itself():
    """150 points on a circle, and 100 in its square."""
    found, lost = [], []
    for seed in range(20):
        random = np.random.default_rng(seed)
        X = np.vstack([directions(random, 150, 2), random.uniform(-1, 1, (100, 2))])
        marks = nm.outliers(X)
        found.extend(marks[abs(np.hypot(*X.T) - 1) > 0.25])
        lost.extend(marks[:150])
    assert np.mean(found) > 0.8 and np.mean(lost) < 0.02


@pytest.mark.parametrize("d", [2, 3])
def test_no_size_and_no_share_of_clutter_is_a_cliff(d):
    """Each cloud holds the one before it, and a tenth more of the signal or of the clutter."""
    random = np.random.default_rng(d)
    signal = directions(random, 12_000, d) + random.normal(0, 0.004, (12_000, d))
    clutter = random.uniform(-1.5, 1.5, (60_000, d))
    is_off = abs(np.linalg.norm(clutter, axis=1) - 1) > 0.3

    def found_and_lost(size, share):
        amount = int(size * share)
        marks = nm.outliers(np.vstack([signal[:size], clutter[:amount]]))
        return marks[size:][is_off[:amount]].mean(), marks[:size].mean()

    by_size = [found_and_lost(int(size), 1) for size in np.geomspace(200 * d, 12_000, 36)]
    by_share = [found_and_lost(3000, share) for share in np.geomspace(0.02, 5, 58)]
    for found, lost in (np.transpose(by_size), np.transpose(by_share)):
        assert found.min() > 0.6 and found.mean() > 0.95 and np.median(lost) < 0.02
        # At the end, the sphere is only three times as dense as the clutter, and begins to go.
        assert abs(np.diff([found, lost])).max() < 0.2 and lost.max() < 1 / 3


def test_a_constant_column_or_a_straight_track_changes_hardly_a_mark():
    X = nm.datasets.infinity(2000, 500, noise=0.02, random_state=0)[0] * 100
    track = np.column_stack([3e5 + 0.6 * X[:, 0], 4.5e6 + 0.8 * X[:, 0], X[:, 1]]).round(3)
    assert nm.outliers(X).sum() > 350
    for lifted in (np.column_stack([X, np.full(len(X), 7.0)]), np.pad(X, [(0, 0), (0, 30)]), track):
        assert (nm.outliers(lifted) != nm.outliers(X)).mean() < 0.003


def test_the_plainer_the_noise_the_higher_its_score():
    ground = terrain(np.random.default_rng(0), 20_000, 60)
    clump = np.random.default_rng(1).normal([30, 30, 0], 0.2, (50, 3))
    for size in (1, 50):
        lifted = (clump[:size] + np.array([0, 0, height]) for height in (50, 500, 5e3, 1e30))
        scores = [nm.outlier_scores(np.vstack([ground, group]))[20_000:].min() for group in lifted]
        assert (np.diff([1, *scores]) > 0).all()


def test_a_viewpoint_finds_a_veil_and_a_wrong_one_is_refused():
    points, is_veil = cases.veil(seeded("test"))
    points[0] = 0
    assert (
        f1(nm.outliers(points), is_veil)
        < 0.5
        < 0.85
        < f1(nm.outliers(points, viewpoint=(0, 0, 0)), is_veil)
    )
    with pytest.raises(ValueError, match="viewpoint"):
        nm.outliers(points, viewpoint=(5e5, 5e6, 0))
    with pytest.raises(ValueError, match="viewpoint needs points of dimension 3"):
        nm.outliers(points[:, :2], viewpoint=(0, 0, 0))


def test_a_viewpoint_finds_real_snow():
    stored = np.load(data_file("noise/snow_1.npz"))
    assert f1(nm.outliers(stored["points"], viewpoint=(0, 0, 0)), stored["is_noise"]) > 0.85


@seeds
@pytest.mark.parametrize("d", [2, 3, 8, 20])
def test_a_sparse_cluster_is_no_background(d, seed):
    random = np.random.default_rng(seed)
    X = np.vstack([random.normal(0, 1, (3000, d)), random.normal(40 / d**0.5, 2.5, (600, d))])
    assert nm.outliers(X).mean() < 0.02


@seeds
def test_several_small_sparse_clusters_stay(seed):
    random = np.random.default_rng(seed)
    dense = [random.normal([x, 0], 0.3, (2000, 2)) for x in (0, 3, 6)]
    sparse = [random.normal([x, y], 0.8, (100, 2)) for x in (16, 23) for y in (-7, 0, 7)]
    assert nm.outliers(np.vstack(dense + sparse))[6000:].mean() < 0.1


def test_most_of_a_background_that_takes_less_room_than_the_signal_goes():
    random = np.random.default_rng(0)
    disc = directions(random, 8000, 2) * random.random((8000, 1)) ** 0.5
    clutter = random.uniform(-1.3, 1.3, (1600, 2))
    marks = nm.outliers(np.vstack([disc, clutter[np.linalg.norm(clutter, axis=1) > 1.1]]))
    assert marks[8000:].mean() > 0.7 and marks[:8000].mean() < 0.005


@pytest.mark.parametrize("d", [2, 3, 8])
@pytest.mark.parametrize("share", [0.02, 0.25, 0.7])
def test_clutter_around_a_circle_goes(d, share):
    random = np.random.default_rng(0)
    circle = np.pad(directions(random, 3000, 2), [(0, 0), (0, d - 2)])
    circle += random.normal(0, 0.01, circle.shape)
    clutter = random.uniform(-1.2, 1.2, (int(3000 * share), d))
    clutter = clutter[abs(np.linalg.norm(clutter[:, :2], axis=1) - 1) > 0.15]
    marks = nm.outliers(np.vstack([circle, clutter]))
    assert marks[3000:].mean() > 0.95 and marks[:3000].mean() < 0.01


@pytest.mark.parametrize("d", [10, 40, 300])
def test_broad_classes_are_no_clutter_round_a_tight_one(d):
    random = np.random.default_rng(0)
    spreads = np.repeat([0.45, *[1.0] * 7], 300)[:, None]
    middles = np.repeat(random.normal(0, 0.6, (8, d)), 300, axis=0)
    assert nm.outliers(middles + spreads * random.normal(size=middles.shape)).mean() < 0.1


def test_rows_of_a_table_that_lie_wide_go():
    random = np.random.default_rng(0)
    X = np.vstack([random.normal(0, 1, (3000, 24)), random.normal(0, 2.2, (60, 24))])
    assert f1(nm.outliers(X), np.arange(3060) >= 3000) > 0.85


@seeds
def test_rotation_translation_unit_and_row_order_change_hardly_a_mark(seed):
    X, random = survey(seed), np.random.default_rng(seed)
    order, turn = random.permutation(len(X)), np.linalg.qr(random.normal(size=(3, 3)))[0]
    scores = nm.outlier_scores(X)
    assert 400 < (scores > 1).sum() < 600
    for unit in (1e-90, 3.28, 1e90):
        moved = nm.outlier_scores((X[order] @ turn + np.array([5e5, 6e6, 0])) * unit)
        # Other coordinates draw other samples.
        assert np.isclose(moved, scores[order], rtol=1e-4).mean() > 0.99
        assert ((moved > 1) != (scores[order] > 1)).sum() <= 2
    np.testing.assert_array_equal(nm.outlier_scores(X[order]), scores[order])


@seeds
@pytest.mark.parametrize("far", [1e3, -3.4e38, 1e140])
def test_one_far_point_changes_no_other_mark(seed, far):
    X = survey(seed)
    marks = nm.outliers(np.vstack([X, [0, 0, far]]))
    np.testing.assert_array_equal(marks, np.append(nm.outliers(X), True))


@given(clouds(), st.integers(1, 30))
def test_storing_every_point_twice_changes_no_score(X, q):
    X = np.unique(X, axis=0)
    q = min(q, len(X))
    twice = np.vstack([X, np.where(X == 0, -0.0, X)])
    np.testing.assert_array_equal(nm.outlier_scores(twice, q), np.tile(nm.outlier_scores(X, q), 2))


def test_a_few_copies_are_a_stray_and_many_are_signal():
    X = uniform(2000, 2)
    for copies, is_noise in (30, True), (300, False):
        assert (nm.outliers(np.vstack([X, np.full((copies, 2), 9)]))[2000:] == is_noise).all()


def test_the_thread_count_changes_no_bit():
    X = np.round(np.vstack([survey(seed) + 50 * seed for seed in range(6)]), 1)
    np.testing.assert_array_equal(nm.outlier_scores(X, n_jobs=1), nm.outlier_scores(X, n_jobs=3))


def test_marks_follow_the_scores():
    X = np.insert(survey(0), 5, np.nan, axis=0)
    scores = nm.outlier_scores(X)
    assert np.flatnonzero(np.isnan(scores)).tolist() == [5]
    np.testing.assert_array_equal(nm.outliers(X), ~(scores <= 1))
    for threshold in (2, np.sort(scores)[6400]):
        np.testing.assert_array_equal(nm.outliers(X, threshold=threshold), ~(scores <= threshold))
    kept = np.flatnonzero(~nm.outliers(X, keep=6100))
    np.testing.assert_array_equal(kept, np.sort(np.argsort(scores, kind="stable")[:6100]))


def test_a_threshold_on_the_distance_to_measure():
    X = survey(0)
    np.testing.assert_array_equal(nm.outliers(X, score="dtm", threshold=2), nm.dtm(X, 20) > 2)


@pytest.mark.parametrize("n", [1, 2, 12])
def test_a_tiny_cloud_uses_what_it_has(n):
    X = uniform(n, 3)
    X[11:] += 100
    np.testing.assert_array_equal(nm.outliers(X), np.arange(n) == 11)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"score": "dtm"}, "needs a threshold"),
        ({"score": "lof"}, "score must be 'local' or 'dtm'"),
        ({"threshold": 1, "keep": 0.5}, "not both"),
        ({"threshold": np.nan}, "threshold must be at least 0"),
        ({"q": 51}, "q must be between 1 and 49"),
        ({"metric": "cosine"}, "zero in row 7"),
        ({"viewpoint": (0, 0)}, "viewpoint must have 3 finite"),
        ({"viewpoint": (0, 0, np.nan)}, "viewpoint must have 3 finite"),
        ({"viewpoint": (0, 0, 0), "score": "dtm", "keep": 0.5}, "viewpoint needs the score"),
    ],
)
def test_refusals(settings, cause):
    X = uniform(50, 3)
    X[2], X[7] = np.nan, 0
    with pytest.raises(ValueError, match=cause):
        nm.outliers(X, **settings)


def test_lengths_do_not_matter_under_the_cosine():
    X = survey(0) + np.array([0, 0, 100])
    scaled = X * 2.0 ** np.random.default_rng(0).integers(-9, 9, (len(X), 1))
    scores = nm.outlier_scores(X, metric="cosine")
    np.testing.assert_array_equal(nm.outlier_scores(scaled, metric="cosine"), scores)
    assert (scores != nm.outlier_scores(X)).any()


def test_a_track_across_the_date_line_gets_the_marks_of_a_flat_one():
    flat = nm.datasets.circle(3000, 600, 0.01, random_state=0)[0]
    globe = flat * 1e-3 + np.array([0, np.pi])
    globe[:, 1] = (globe[:, 1] + np.pi) % (2 * np.pi) - np.pi
    assert nm.outliers(flat).sum() > 400
    assert (nm.outliers(globe, metric="haversine") != nm.outliers(flat)).sum() <= 2


@pytest.mark.parametrize(("d", "q"), [(2, 20), (64, 5), (256, 20)])
def test_the_detector_flags_its_share_of_old_and_new_points(d, q):
    old, new = np.random.default_rng(0).normal(size=(2, 1500, d))
    detector = DTMOutlierDetector(q, contamination=0.1).fit(old)
    assert (detector.predict(old) == -1).sum() == 150
    assert 0.07 < (detector.predict(new) == -1).mean() < 0.13
    others = np.sqrt((nm.knn(old, q)[0] ** 2).mean(axis=1))
    np.testing.assert_allclose(-detector.score_samples(old), others, rtol=1e-12)


def test_the_automatic_detector_is_the_rule():
    old, new = survey(0), survey(1)
    detector = DTMOutlierDetector(contamination="auto")
    np.testing.assert_array_equal(detector.fit_predict(old) == -1, nm.outliers(old))
    marks = pickle.loads(pickle.dumps(detector)).predict(new) == -1
    assert marks[:6000].mean() < 0.002 and marks[6000:6500].mean() > 0.75
    assert (detector.predict(new[6000::50]) == -1).tolist() == marks[6000::50].tolist()
    np.testing.assert_array_equal(-detector.score_samples(old), nm.outlier_scores(old))


@pytest.mark.parametrize("contamination", [0.1, "auto"])
def test_a_detector_stored_by_the_first_release_is_fitted_again(contamination):
    X = survey(0)
    settings = {"n_neighbors": 10, "contamination": contamination, "n_jobs": None}
    fitted = {"n_features_in_": 3, "n_neighbors_": 10, "offset_": -1.5}
    detector = DTMOutlierDetector.__new__(DTMOutlierDetector)
    detector.__setstate__({**settings, **fitted, "index_": nm.NeighborIndex(X)})
    assert detector.get_params() == {**settings, "metric": "euclidean"}
    expected = DTMOutlierDetector(**settings).fit(X).decision_function(X)
    np.testing.assert_array_equal(detector.decision_function(X), expected)
