import numpy as np
import pytest
from scipy.stats import multivariate_normal
from sklearn.model_selection import cross_val_score

import nearmass as nm


def blobs(centers, seed):
    g = np.random.default_rng(seed)
    samples = [
        np.vstack([g.standard_normal((20, 2)), 0.2 * g.standard_normal((2, 2)) + center])
        for _ in range(75)
        for center in centers
    ]
    return samples, list("abc"[: len(centers)]) * 75


def accuracy(centers, seed):
    samples, labels = blobs(centers, seed)
    cut = 25 * len(centers)
    return nm.CDER().fit(samples[:cut], labels[:cut]).score(samples[cut:], labels[cut:])


def test_accuracies():
    assert min(accuracy([(3, 3), (-3, -3)], seed) for seed in range(5)) >= 0.99
    assert np.mean([accuracy([(1, 0), (-1, 0), (0, 1)], seed) for seed in range(10)]) >= 0.55


def test_gaussians_describe_the_children_of_their_adult():
    samples, labels = blobs([(3, 3), (-3, -3)], 0)
    tree = nm.CoverTree(nm.PointCloud.from_multisample_multilabel(samples, labels))
    model, cloud = nm.CDER().fit(tree), tree.pointcloud
    values, names = model.evaluate(nm.PointCloud(samples[0]))
    for g, value, name in zip(model.gaussians, values, names, strict=True):
        rows = tree[g["level"]].children[g["index"]]
        rows = rows[cloud.labels[rows] == "ab".index(name)]
        weight = g["radius"] ** 2 * cloud.weights[rows].sum() * (1 - g["entropy"])
        density = multivariate_normal(cloud.coords[rows].mean(axis=0), np.cov(cloud.coords[rows].T))
        assert value == pytest.approx(weight * density.pdf(samples[0]).sum(), rel=1e-7)
        assert (g["count"], g["label"]) == (len(rows), name)
    assert len(nm.CDER(parsimonious=False).fit(tree).gaussians) > len(values) > 0
    assert {g["level"] for g in nm.CDER(stop_level=2).fit(tree).gaussians} <= {1, 2}


def test_works_with_scikit_learn():
    assert cross_val_score(nm.CDER(), *blobs([(3, 3), (-3, -3)], 1), cv=3).min() > 0.95


def test_needs_two_labels():
    with pytest.raises(ValueError, match="two different labels"):
        nm.CDER().fit([np.eye(3), np.eye(3) * 2], ["a", "a"])
