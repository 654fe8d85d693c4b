"""The cost climbs once `keep` passes the signal; with it chosen, the shape is a clean ridge."""

import matplotlib.pyplot as plt
import numpy as np

import nearmass as nm

X, _ = nm.datasets.infinity(1500, 500, noise=0.02, random_state=0)
keeps = np.arange(1000, 2001, 50)
costs = nm.cost_curve(X, k=50, q=20, keeps=keeps, random_state=0)

figure = plt.figure(figsize=(12, 4.6), layout="constrained")
ax = nm.plot.cost_curve(keeps, costs, ax=figure.add_subplot(1, 2, 1))
ax.set_title("1,500 points of the curve, 500 of clutter")
model = nm.kpdtm(X, k=50, q=20, keep=1550, random_state=0)
ax = figure.add_subplot(1, 2, 2, projection="3d")
nm.plot.field(model, kind="surface", negate=True, ax=ax).set_title(
    "The k-PDTM at keep = 1,550, negated"
)
plt.show()
