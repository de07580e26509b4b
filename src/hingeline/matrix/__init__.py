"""How X is stored: dense or CSR, read in place, and the row operations from which kernels are built."""

from hingeline.matrix.matrix import Matrix, as_matrix, canonical_matrix

__all__ = ["Matrix", "as_matrix", "canonical_matrix"]
