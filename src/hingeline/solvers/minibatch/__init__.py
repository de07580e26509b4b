"""Averaged minibatch gradient descent on ``mean(L_i) + alpha R(W)``. docs/minibatch.md explains the steps."""

from hingeline.solvers.minibatch.records import Rule
from hingeline.solvers.minibatch.trainer import Trainer, checked

__all__ = ["Rule", "Trainer", "checked"]
