"""Outliers ruin the plain distance to a sample. The three robust functions recover the curve."""

import matplotlib.pyplot as plt
import numpy as np

import nearmass as nm

X, is_outlier = nm.datasets.infinity(1000, 200, noise=0.02, random_state=0)
t = np.linspace(0, 2 * np.pi, 20_000)
curve = np.column_stack([np.cos(t), np.sin(t) * np.cos(t)])
options = {"q": 50, "keep": 1000, "n_init": 10, "random_state": 0}
functions = [
    ("Distance to the true curve", "distance", lambda grid: nm.dtm(curve, 1, grid)),
    ("Distance to the sample", "distance", lambda grid: nm.dtm(X, 1, grid)),
    ("DTM, q = 50", "DTM", lambda grid: nm.dtm(X, 50, grid)),
    ("k-PDTM, k = 50", None, nm.kpdtm(X, k=50, **options)),
    ("k-PLM, k = 16", None, nm.kplm(X, k=16, **options)),
]

figure, axes = plt.subplots(
    2, 3, figsize=(15, 6.4), layout="constrained", gridspec_kw={"wspace": 0.08}
)
nm.plot.values(X, trimmed=is_outlier, ax=axes[0, 0]).set_title("The sample")
for ax, (title, label, function) in zip(axes.flat[1:], functions, strict=True):
    nm.plot.field(function, X, label=label, ax=ax).set_title(title)
for ax in axes.flat:
    ax.set(xlim=(-1.5, 1.5), ylim=(-1, 1))
plt.show()
