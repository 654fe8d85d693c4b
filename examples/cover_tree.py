"""Three levels of a cover tree, its lineage, and the slider that moves through it."""

import matplotlib.pyplot as plt

import nearmass as nm

X, _ = nm.datasets.infinity(400, noise=0.03, random_state=0)
tree = nm.CoverTree(X)
small = nm.CoverTree(X[:25])

figure, axes = plt.subplots(2, 3, figsize=(14, 7.4), layout="constrained")
tree[1].plot(axes[0, 0])
tree[2].plot(axes[0, 1])
tree[2].plot(axes[0, 2], show_balls=False, show_hulls=True).set_title(
    "Level 2: each adult's children"
)
for ax in axes[0]:
    ax.set(xlim=(-1.45, 1.45), ylim=(-1, 1))
small.plot_tree(axes[1, 0]).set_title("The lineage of 25 points")
small.plot_tree(axes[1, 1], show_balls=True).set_title("The same, with the balls at birth")
tree.level_pointer = 3
tree.plot(axes[1, 2]).set(xlim=(-1.45, 1.45), ylim=(-1, 1))
plt.show()
