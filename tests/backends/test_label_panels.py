import numpy as np
import pytest
from distributed import Client, get_task_stream
from sklearn.exceptions import ConvergenceWarning

from hingeline import MultiLabelSVM
from tests.backends.helpers import partitioned
from tests.tagged import tagged

X, Y = tagged(0, n_rows=150, n_labels=64)


def test_panels_spread_over_the_workers_and_give_the_same_model():
    expected = MultiLabelSVM(threshold="f1", n_jobs=2).fit(X, Y)
    with Client(processes=False, n_workers=2, threads_per_worker=1, dashboard_address=None) as client:
        with get_task_stream(client) as stream:
            model = MultiLabelSVM(threshold="f1").fit(X, Y)
        assert len({task["worker"] for task in stream.data}) == 2
        with pytest.raises(ValueError, match="NaN"):
            MultiLabelSVM().fit(X * np.nan, Y)
        with pytest.warns(ConvergenceWarning, match="time limit"):
            MultiLabelSVM(max_time=1e-9).fit(X, Y)
        inside = [client.submit(lambda: MultiLabelSVM().fit(X, Y).gap_, pure=False) for _ in range(2)]
        assert max(client.gather(inside)) <= 1e-4  # with every thread taken, spreading again would hang
    np.testing.assert_array_equal(model.coef_, expected.coef_)
    np.testing.assert_array_equal(model.threshold_, expected.threshold_)


def test_collections_are_fitted_and_answered_lazily():
    rows = partitioned(X.toarray())
    model = MultiLabelSVM().fit(rows, partitioned(Y), partitioned(np.ones(150)))
    np.testing.assert_array_equal(model.coef_, MultiLabelSVM().fit(X.toarray(), Y).coef_)
    np.testing.assert_array_equal(model.predict(rows).compute(), model.predict(X))
    for lazy, eager in zip(model.top_k(rows, 3), model.top_k(X, 3), strict=True):
        np.testing.assert_allclose(lazy.compute(), eager)
