"""The widest street between two species of iris, and what happens when there is none."""

import numpy as np
from sklearn.datasets import load_iris

from hingeline import LinearSVM, NotSeparableError

iris = load_iris()
petals, species = iris.data[:, 2:], iris.target_names[iris.target]  # length and width, in cm

X, y = petals[species != "virginica"], species[species != "virginica"]
hard = LinearSVM(C=np.inf).fit(X, y)
print(f"Setosa against versicolor: w = {hard.coef_[0].round(3)}, b = {hard.intercept_[0]:.3f}")
print(f"The margin, 2 / ||w||, is {hard.margin_:.4f} cm wide.")
print(f"The closest flower is {np.abs(hard.distance(X)).min():.4f} cm from the boundary: half of that.")
print("The support vectors alone fix the boundary:")
for row in hard.support_:
    print(f"   row {row}, {y[row]}, at {hard.distance(X[[row]])[0]:+.4f} cm")

print("\nA finite C buys a wider margin by letting flowers into it. A large one gives the hard margin.")
for C in (0.01, 0.1, 1, 1000):
    soft = LinearSVM(C).fit(X, y)
    inside = np.sum(np.abs(soft.decision_function(X)) < 1 - 1e-6)
    print(f"   C = {C:<5} margin {soft.margin_:.4f} cm, with {inside} flowers inside")

print("\nVersicolor and virginica overlap.")
X, y = petals[species != "setosa"], species[species != "setosa"]
try:
    LinearSVM(C=np.inf).fit(X, y)
except NotSeparableError as error:
    print(error)
    for row in error.rows:
        print(f"   row {row}, {y[row]}, petals {X[row]}")
