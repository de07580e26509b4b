"""How X is stored: dense, scattered or CSR, read in place, and the row operations for kernels."""

from hingeline.matrix.columns import Columns
from hingeline.matrix.matrix import Matrix, as_matrix, canonical_matrix

__all__ = ["Columns", "Matrix", "as_matrix", "canonical_matrix"]
