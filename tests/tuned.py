from hingeline import LinearSVM
from hingeline.training import Tuning

ITERATIVE = {"interior": False}  # or small problems would never reach the other solvers and their kernels


def tuned(changes=None, **options):
    """A LinearSVM that fits under a tuning with these changes."""
    model = LinearSVM(**options)
    model.tuning = Tuning(**changes or {})
    return model
