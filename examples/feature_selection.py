"""L1 picks a few of the 30 measurements of a breast tumour, and passes over 100 columns of noise."""

import numpy as np
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import train_test_split

from hingeline import LinearSVM, LinearSVMCV

data = load_breast_cancer()
noise = np.random.default_rng(0).normal(size=(len(data.target), 100))
names = np.array([*data.feature_names, *["noise"] * 100])
X, X_test, y, y_test = train_test_split(np.hstack([data.data, noise]), data.target, random_state=0)

# L1 compares weights across columns, so the columns need one scale: standardize=True.
print("penalty      C   measurements kept   noise kept   test accuracy")
for penalty, C in [("l2", 1), ("l1", 1), ("l1", 0.1), ("l1", 0.03), ("l1", 0.01)]:
    model = LinearSVM(C, penalty=penalty, standardize=True).fit(X, y)
    kept = names[model.coef_[0] != 0]  # the other weights are exactly 0
    real, spurious = np.sum(kept != "noise"), np.sum(kept == "noise")
    print(f"{penalty:7} {C:6} {real:19} {spurious:12} {model.score(X_test, y_test):15.1%}")

tuned = LinearSVMCV([0.01, 0.03, 0.1, 1], penalty="l1", standardize=True).fit(X, y)
print(f"\nCross-validation chooses C = {tuned.C_}. Its largest weights, per standard deviation:")
weights = tuned.coef_[0] * tuned.scale_
for column in np.argsort(-np.abs(weights))[:5]:
    print(f"   {weights[column]:+.2f}  {names[column]}")
