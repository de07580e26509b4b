"""Train a small PyTorch network on digits, with the multiclass SVM loss in place of cross-entropy."""

import torch
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

from hingeline.losses import hinge_loss, l2

torch.manual_seed(0)
pixels, digits = load_digits(return_X_y=True)
X, X_test, y, y_test = map(
    torch.tensor, train_test_split(pixels.astype("float32") / 16, digits, random_state=0)
)

network = torch.nn.Sequential(torch.nn.Linear(64, 64), torch.nn.ReLU(), torch.nn.Linear(64, 10))
optimiser = torch.optim.Adam(network.parameters(), lr=0.01)

for epoch in range(1, 11):
    for batch in torch.randperm(len(y)).split(64):
        loss = hinge_loss(network(X[batch]), y[batch]) + 1e-3 * l2(network[-1].weight)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
    with torch.no_grad():
        accuracy = (network(X_test).argmax(dim=1) == y_test).float().mean()
        print(f"epoch {epoch:2}   loss {hinge_loss(network(X), y):.4f}   test accuracy {accuracy:.1%}")
