"""No line separates XOR. A linear SVM does, once a pipeline gives it the product of the two columns."""

import numpy as np
from matplotlib import pyplot
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures

from hingeline import LinearSVM, plots

random = np.random.default_rng(0)
corners = random.choice([-1, 1], size=(200, 2))
X, y = (
    corners + random.normal(0, 0.3, corners.shape),
    np.where(corners[:, 0] == corners[:, 1], "same", "different"),
)

line = LinearSVM().fit(X, y)
curve = make_pipeline(PolynomialFeatures(2, include_bias=False), LinearSVM()).fit(X, y)
print(f"A line gets {line.score(X, y):.0%} right, and a plane among the products {curve.score(X, y):.0%}.")
for name, weight in zip(curve[:-1].get_feature_names_out(), curve[-1].coef_[0], strict=True):
    print(f"   {name:<6}{weight:+.2f}")

figure, (left, right) = pyplot.subplots(1, 2, figsize=(12, 5.6), layout="constrained")
plots.boundary(line, X, y, ax=left)
plots.boundary(curve, X, y, ax=right)  # on the pipeline's own two columns, where the plane is a curve

if __name__ == "__main__":
    pyplot.show()
