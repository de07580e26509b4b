"""Each kernel against its NumPy equal."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from hingeline.matrix import as_matrix
from hingeline.matrix.compression import without_zeros
from hingeline.matrix.simd import from_panels, to_panels
from hingeline.threads import team

ROWS = slice(0, 400)


@pytest.fixture(params=["dense", "csr", "dense view", "csr view"])
def pair(request):
    """A matrix, and the array that it stands for."""
    random = np.random.default_rng(0)
    X = random.normal(size=(400, 30)) * (random.random((400, 30)) < 0.4)
    X[:, 0] = random.normal(size=400)
    matrix = as_matrix(sparse.csr_array(X) if "csr" in request.param else X)
    if "view" not in request.param:
        return matrix, X
    shift, factor = 3.0 * (np.arange(30) == 0), random.lognormal(size=30)
    return matrix.transformed(shift, factor), (X - shift) * factor


@pytest.mark.parametrize("chosen", [[1], [0, 2, 3], [0, 1, 2, 3, 4], [0, 1, 3, 4]])
def test_scores(pair, chosen):
    matrix, X = pair
    model, out = np.random.default_rng(1).normal(size=(5, 31)), np.zeros((5, 400))
    matrix.scores(slice(10, 400), model, np.array(chosen), out)
    assert_allclose(out[chosen, 10:], model[chosen, :-1] @ X[10:].T, atol=1e-12)
    assert not out[:, :10].any()


@pytest.mark.parametrize("count", [5, 900])
def test_grams_of_signed_weights(pair, count):
    matrix, X = pair
    random = np.random.default_rng(2)
    rows, groups = (
        random.integers(400, size=count, dtype=np.int32),
        random.integers(3, size=count, dtype=np.int32),
    )
    weights, X1 = random.normal(size=count), np.column_stack([X, np.ones(400)])[rows]
    expected = np.array([X1.T * (weights * (groups == group)) @ X1 for group in range(3)])
    assert_allclose(matrix.grams(rows, weights, groups, 3, 1.0), expected, atol=1e-9)
    diagonals = matrix.gram_diagonals(rows, weights, groups, 3, 1.0)
    assert_allclose(diagonals, expected.diagonal(axis1=1, axis2=2), atol=1e-9)


def test_moments_norms_and_copies(pair):
    matrix, X = pair
    weights, rows, columns = np.linspace(0, 2, 400), np.array([7, 3]), np.array([0, 5])
    *sums, nonzeros, log_sum, largest = matrix.column_sums(ROWS, weights)
    assert_allclose(sums, [weights @ X, weights @ X**2], atol=1e-9)
    assert_allclose([nonzeros, largest], [(X[1:] != 0).sum(axis=0), np.abs(X[1:]).max(axis=0)])
    assert_allclose(log_sum, np.floor(np.log2(np.where(X == 0, 1, np.abs(X))))[1:].sum(axis=0))
    assert_allclose(matrix.squared_norms(ROWS), (X**2).sum(axis=1))
    assert_allclose(sparse.csr_array(matrix.take(rows, 1.0)).toarray(), np.column_stack([X[rows], [1, 1]]))
    assert_allclose(matrix.subset(columns=columns).squared_norms(ROWS), (X[:, columns] ** 2).sum(axis=1))


def test_float_values_are_not_copied():
    for X in np.ones((3, 2), np.float32), sparse.csr_array(np.ones((3, 2))):
        assert np.shares_memory(as_matrix(X).storage.values, X.data if sparse.issparse(X) else X)


@pytest.mark.parametrize(("density", "compressed"), [(0.05, True), (0.5, False)])
def test_only_mostly_zero_tables_are_compressed(density, compressed):
    X = sparse.random_array((6000, 100), density=density, rng=0).toarray()
    with team(2) as threads:
        matrix = without_zeros(as_matrix(X), threads)
    assert matrix.is_dense != compressed
    assert_array_equal(sparse.csr_array(matrix.take(np.arange(6000), 0.0)).toarray()[:, :-1], X)


def test_panels_round_trip():
    columns = np.arange(21.0 * 5).reshape(21, 5)
    assert_array_equal(from_panels(to_panels(columns), 21), columns)


@pytest.mark.parametrize("dtype", [np.float32, np.int64])
def test_a_fortran_array_of_middling_size_is_copied_to_rows(dtype):
    X = np.asfortranarray(np.random.default_rng(0).integers(99, size=(11_000, 101)), dtype)
    assert_array_equal(as_matrix(X, scattered=True).storage.values, X)
