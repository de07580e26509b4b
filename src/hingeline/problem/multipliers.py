"""The multipliers that a fit ends with, for ``support_``, ``dual_coef_`` and warm starts."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np
from scipy import sparse

from hingeline.problem.form import Form

_SPARSE_BYTES = 12  # for each entry


class Multipliers(Protocol):
    @property
    def support(self) -> Any:
        """The numbers of the rows that have a non-zero multiplier."""

    @property
    def signed(self) -> Any:
        """The coefficients of those rows in ``A' alpha``."""


class Entries(NamedTuple):
    """A vector without its zeros."""

    indices: np.ndarray
    values: np.ndarray

    @classmethod
    def of(cls, vector: np.ndarray) -> "Entries":
        indices = vector.nonzero()[0]
        return cls(indices.astype(np.min_scalar_type(len(vector))), vector[indices])

    @classmethod
    def of_rows(cls, matrix: Any) -> list["Entries"]:
        if not sparse.issparse(matrix):
            return [cls.of(row) for row in matrix]
        matrix = matrix.tocsr()
        return list(
            map(cls, *(np.split(part, matrix.indptr[1:-1]) for part in (matrix.indices, matrix.data)))
        )

    @staticmethod
    def stacked(rows: list["Entries"], width: int) -> Any:
        """A float64 matrix, stored by column as scoring reads it: sparse if that is smaller."""
        size = sum(len(row.values) for row in rows)
        if _SPARSE_BYTES * size + 4 * width >= 8 * len(rows) * width:
            matrix = np.zeros((len(rows), width), order="F")
            for line, row in zip(matrix, rows, strict=True):
                line[row.indices] = row.values
            return matrix
        # Filled in place: going through CSR would hold the entries twice more.
        index_type = sparse.get_index_dtype(maxval=max(size, width, len(rows)))
        indptr, indices, values = np.zeros(width + 1, np.intp), np.empty(size, index_type), np.empty(size)
        for row in rows:
            np.add.at(indptr[1:], row.indices, 1)
        free = np.cumsum(indptr, out=indptr).copy()
        for number, row in enumerate(rows):
            columns = row.indices.astype(np.intp)
            places = free[columns]
            indices[places], values[places], free[columns] = number, row.values, places + 1
        return sparse.csc_array((values, indices, indptr.astype(index_type)), (len(rows), width))

    def dense(self, length: int) -> np.ndarray:
        vector = np.zeros(length)
        vector[self.indices] = self.values
        return vector


@dataclass
class SparseMultipliers:
    lines: list[Entries]  # of ``signed``, by row number
    n_rows: int

    @property
    def support(self) -> np.ndarray:
        found = np.zeros(self.n_rows, bool)
        for line in self.lines:
            found[line.indices] = True
        return found.nonzero()[0]

    @property
    def signed(self) -> np.ndarray:
        support = self.support
        signed = np.zeros((len(self.lines), len(support)))
        for out, line in zip(signed, self.lines, strict=True):
            out[support.searchsorted(line.indices)] = line.values
        return signed


@dataclass
class DenseMultipliers:
    form: Form
    alpha: np.ndarray
    labels: np.ndarray
    weights: np.ndarray

    @cached_property
    def support(self) -> np.ndarray:
        return np.flatnonzero(self.alpha.any(axis=0))

    @cached_property
    def signed(self) -> np.ndarray:
        rows = self.support
        multipliers = self.alpha[:, rows] * self.weights[rows]
        own = self.labels[rows] == np.arange(len(multipliers))[:, None] + self.form.first_class
        return np.where(own, multipliers.sum(axis=0) if self.form.coupled else multipliers, 0.0 - multipliers)

    def compact(self) -> SparseMultipliers:
        rows = self.support.astype(np.min_scalar_type(len(self.labels)))
        lines = [Entries(rows[places], values) for places, values in Entries.of_rows(self.signed)]
        return SparseMultipliers(lines, len(self.labels))


class ListedMultipliers(DenseMultipliers):
    """Coupled ones, whose ``alpha`` is a CSC array without stored zeros."""

    alpha: Any

    @cached_property
    def support(self) -> np.ndarray:
        return np.flatnonzero(np.diff(self.alpha.indptr))

    @cached_property
    def signed(self) -> np.ndarray:
        return signed_lines(self.alpha, self.labels, self.weights)[:, self.support].toarray()

    def compact(self) -> SparseMultipliers:
        lines, narrow = (
            signed_lines(self.alpha, self.labels, self.weights),
            np.min_scalar_type(len(self.labels)),
        )
        entries = [Entries(rows.astype(narrow), values) for rows, values in Entries.of_rows(lines)]
        return SparseMultipliers(entries, len(self.labels))


def signed_lines(alpha: sparse.csc_array, labels: np.ndarray, weights: np.ndarray) -> sparse.csr_array:
    """The coefficient of each row of X in each output of a coupled ``A' alpha``."""
    rivals = alpha.copy()
    rivals.data *= weights.repeat(np.diff(alpha.indptr))
    own = sparse.csc_array((rivals.sum(axis=0), labels, np.arange(len(labels) + 1)), alpha.shape)
    return (own - rivals).tocsr()
