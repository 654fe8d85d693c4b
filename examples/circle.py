"""The classic experiments: 150 points of the unit circle among 100 outliers."""

import matplotlib.pyplot as plt

import nearmass as nm

X, _ = nm.datasets.circle(150, 100, random_state=1)
figure, axes = plt.subplots(
    2, 3, figsize=(15, 8.6), layout="constrained", gridspec_kw={"wspace": 0.1}
)

nm.plot.values(X, nm.dtm(X, 40), label="DTM", ax=axes[0, 0]).set_title("DTM, q = 40")
for row, (name, fit, q, level) in enumerate(
    [("k-PDTM", nm.kpdtm, 5, 0.2), ("k-PLM", nm.kplm, 10, 10)]
):
    whole = fit(X, k=250, q=40, keep=1.0, random_state=0)
    nm.plot.values(X, whole, ax=axes[0, row + 1]).set_title(f"{name}, q = 40, k = 250")
    trimmed = fit(X, k=100, q=q, keep=150, n_init=10, random_state=0)
    ax = nm.plot.sublevel(trimmed, level, X, ax=axes[1, row + 1])
    ax.set_title(f"Trimmed {name}, q = {q}, at level {level}")
    if row == 0:
        nm.plot.values(X, trimmed, ax=axes[1, 0]).set_title("k-PDTM, q = 5, k = 100, keep = 150")
for ax in axes.flat:
    ax.set(xlim=(-1.5, 1.5), ylim=(-1.5, 1.5))
plt.show()
