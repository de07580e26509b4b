"""The multiclass SVM loss and its regularisers, step by step, on 8 x 8 images of digits."""

import numpy as np
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

from hingeline import LinearSVM, MiniBatchSVM
from hingeline.losses import hinge_loss, hinge_loss_grad, l2

np.set_printoptions(precision=2, suppress=True)
pixels, digits = load_digits(return_X_y=True)
X, X_test, y, y_test = train_test_split(pixels / 16, digits, train_size=500, random_state=0)
N = len(y)

print("1. One image. Each wrong class pays for coming within 1 of the right class's score.")
scores = np.random.default_rng(0).normal(scale=0.3, size=(10, 64)) @ X[0]
terms = np.maximum(0, scores - scores[y[0]] + 1)
terms[y[0]] = 0
print(f"   digit {y[0]}\n   scores {scores}\n   terms  {terms}")
print(f"   their sum is {terms.sum():.3f}, and hinge_loss gives {hinge_loss([scores], y[:1]):.3f}")

print("\n2. At W = 0 each of the nine wrong classes pays 1.")
print(f"   the mean loss is {hinge_loss(np.zeros((N, 10)), y):.3f}")

print("\n3. The loss alone does not settle W. Once it is 0, any larger multiple of W has loss 0 too.")
W = LinearSVM(C=np.inf, fit_intercept=False).fit(X, y).coef_
shift = np.ones(64)  # added to every class, it cancels in each difference of scores
for name, other in {"W": W, "2 W": 2 * W, "10 W": 10 * W, "W + shift": W + shift}.items():
    print(f"   {name:10} loss {hinge_loss(X @ other.T, y):.3f}   sum W^2 {l2(other):9.1f}")

print("\n4. Adding lam * sum W^2 prefers small weights, and leaves one best W. Gradient descent nears it.")
lam, W = 0.01, np.zeros((10, 64))
for step in range(1, 1001):
    W -= (hinge_loss_grad(X @ W.T, y).T @ X + 2 * lam * W) / (2 * lam * (step + 100))
    if step in (1, 10, 100, 1000):
        print(f"   step {step:4}   objective {hinge_loss(X @ W.T, y) + lam * l2(W):.4f}")
exact = LinearSVM(C=1 / (2 * N * lam), fit_intercept=False).fit(X, y)
optimum = hinge_loss(exact.decision_function(X), y) + lam * l2(exact.coef_)
print(f"   LinearSVM   objective {optimum:.4f}, proven to be within {exact.tol:.2%} of the least possible")

print("\n5. Other regularisers.")
models = {
    "L2": LinearSVM(C=0.1),
    "L1": LinearSVM(C=0.5, penalty="l1"),
    "elastic net": LinearSVM(C=0.2, penalty="elasticnet"),
    "max norm": LinearSVM(C=10, max_norm=1.5),
    "dropout": MiniBatchSVM(dropout=0.2),
    "batch norm": MiniBatchSVM(alpha=0.1, batch_norm=True),
}
print("                 test accuracy   non-zero weights   longest row of W")
for name, model in models.items():
    W = model.fit(X, y).coef_
    longest = np.linalg.norm(W, axis=1).max()
    print(f"   {name:12} {model.score(X_test, y_test):14.1%} {np.count_nonzero(W):18} {longest:18.2f}")
