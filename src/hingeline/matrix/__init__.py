"""The only code that knows how X is stored."""

from hingeline.matrix.matrix import Matrix, as_matrix

__all__ = ["Matrix", "as_matrix"]
