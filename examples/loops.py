"""With no settings, loops are traced in heavy clutter, and in a noisy time series of two waves."""

import matplotlib.pyplot as plt
import numpy as np

import nearmass as nm

figure = plt.figure(figsize=(11, 4.4), layout="constrained")

X, _ = nm.datasets.infinity(2000, 4000, noise=0.01, random_state=1)
diagram = nm.persistence(X, random_state=0)
left = nm.plot.loops(diagram, X, ax=figure.add_subplot(1, 2, 1))
left.set_title(f"Two thirds clutter: Betti numbers {diagram.betti_numbers()}")

steps = np.arange(3000)
series = np.cos(steps / 5) + 0.7 * np.cos(steps * 3**0.5 / 5)
series += np.random.default_rng(0).normal(0, 0.2, len(steps))
windows = np.lib.stride_tricks.sliding_window_view(series, 58)[:, ::3]
diagram = nm.persistence(windows, random_state=0)
right = nm.plot.loops(diagram, windows, ax=figure.add_subplot(1, 2, 2, projection="3d"))
right.set_title(f"Windows of two waves, in 20-D: {diagram.betti_numbers()}")
plt.show()
