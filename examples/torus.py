"""With no settings, 100,000 cluttered points show the two loops and the void of a torus."""

import matplotlib.pyplot as plt

import nearmass as nm

X, _ = nm.datasets.torus(90_000, 10_000, noise=0.02, random_state=0)
balls = nm.kpdtm(X, random_state=0)
diagram = balls.persistence()

figure = plt.figure(figsize=(14, 4.6), layout="constrained")
left, middle = (figure.add_subplot(1, 3, place, projection="3d") for place in (1, 2))
sample = X[::10]
nm.plot.loops(diagram, sample, ax=left).set_title("A tenth of the points, and the loops")
nm.plot.sublevel(balls, 0.2, ax=middle).set_title("The balls at level 0.2")
for ax in (left, middle):
    ax.view_init(elev=55)
    ax.set_zticks([-1, 1])
right = nm.plot.persistence(diagram, ax=figure.add_subplot(1, 3, 3))
right.set_title(f"Betti numbers {diagram.betti_numbers()}")
plt.show()
