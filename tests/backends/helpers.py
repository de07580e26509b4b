from itertools import pairwise

import dask
import dask.array as da
import numpy as np
import pytest

from hingeline import LinearSVM

CUTS = (0, 0, 1, 40, 40, 130)  # an empty partition, one of a single row, another empty one, uneven ones


def partitioned(array, cuts=CUTS):
    """A Dask array with these bounds between its blocks, which may be CSR."""
    bounds = [*cuts, array.shape[0]]
    parts = [array[start:stop] for start, stop in pairwise(bounds)]
    name = f"part-{dask.base.tokenize(array, cuts)}"
    graph = {(name, n, *[0] * (array.ndim - 1)): part for n, part in enumerate(parts)}
    return da.Array(graph, name, (tuple(np.diff(bounds).tolist()), *zip(array.shape[1:])), meta=array[:0])


def assert_same_optimum(X, y, weights=None, **options):
    """Fit on partitions and in memory. Returns the first model."""
    options = {"tol": 1e-7, **options}
    expected = LinearSVM(**options).fit(X, y, weights)
    given = None if weights is None else partitioned(weights)
    model = LinearSVM(**options).fit(partitioned(X), partitioned(y), given)
    assert model.converged_
    assert model.gap_ <= options["tol"]
    assert model.objective_ == pytest.approx(expected.objective_, rel=options["tol"])
    assert model.classes_.tolist() == expected.classes_.tolist()
    return model


def assert_identical(model, expected):
    assert np.array_equal(model.coef_, expected.coef_)
    assert np.array_equal(model.intercept_, expected.intercept_)
    assert model.gap_ == expected.gap_ <= model.tol
