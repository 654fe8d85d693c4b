"""Three hundred balls stand for 100,000 points, and show the two loops of a torus."""

import matplotlib.pyplot as plt

import nearmass as nm

X, _ = nm.datasets.torus(90_000, 10_000, noise=0.02, random_state=0)
balls = nm.kpdtm(X, k=300, q=50, keep=0.9, max_iter=20, random_state=0)

figure = plt.figure(figsize=(14, 4.6), layout="constrained")
left, middle = (figure.add_subplot(1, 3, place, projection="3d") for place in (1, 2))
sample = X[::10]
nm.plot.values(sample, trimmed=balls.labels[::10] < 0, ax=left).set_title("A tenth of the points")
nm.plot.sublevel(balls, 0.3, ax=middle).set_title("The balls at level 0.3")
for ax in (left, middle):
    ax.view_init(elev=55)
    ax.set_zticks([-1, 1])
diagram = balls.filtration(max_value=1.1).to_gudhi(max_dimension=2)
nm.plot.persistence(diagram, ax=figure.add_subplot(1, 3, 3)).set_title("Their persistence")
plt.show()
