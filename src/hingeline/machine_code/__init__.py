"""Numba's pipeline, less the work that Hingeline's kernels do not need, which is half of a compile."""

from hingeline.machine_code.pipeline import Pipeline

__all__ = ["Pipeline"]
