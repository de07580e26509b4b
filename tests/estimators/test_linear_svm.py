"""LinearSVM as users meet it: scikit-learn's checks, bad input, limits, threads and processes."""

import _thread
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.estimator_checks import parametrize_with_checks
from threadpoolctl import threadpool_info, threadpool_limits

from hingeline import LinearSVM
from hingeline.solvers import progress
from hingeline.threads import team
from tests.oracle import blobs

X, Y = blobs(0, 60, 4, 3)


@parametrize_with_checks([LinearSVM()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def spoiled(value, storage=np.asarray):
    return storage(np.where(np.arange(60)[:, None] == 7, value, X))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((spoiled(np.nan), Y), "NaN"),
        ((spoiled(np.nan, sparse.csr_array), Y), "NaN"),
        ((spoiled(np.nan), Y, np.arange(60) != 7), "NaN"),
        ((spoiled(-np.inf), Y), "infinity"),
        ((spoiled(1e120), Y), "out of the range"),
        ((X, np.zeros(60, int)), "one class"),
        ((X, Y, Y == 1), "one class"),
        ((X[:0], Y[:0]), "0 sample"),
        ((X, X[:, 0]), "continuous"),
        ((X, Y[:-1]), "inconsistent numbers"),
        ((X, Y, -np.ones(60)), "Negative values"),
        ((X, Y, np.zeros(60)), "weights are zero"),
        (
            (sparse.csr_array(([1.0, 1.0], [0, 9], [0, 1, 2]), shape=(2, 3)), [0, 1]),
            "index 9, outside 0 to 2",
        ),
    ],
)
def test_bad_input_is_named_and_the_model_survives(arguments, message):
    model = LinearSVM().fit(X[:, :2], Y)
    before = model.decision_function(X[:, :2])
    with pytest.raises(ValueError, match=message):
        model.fit(*arguments)
    assert np.array_equal(model.decision_function(X[:, :2]), before)


@pytest.mark.parametrize(
    "option",
    [{"C": 0}, {"C": np.nan}, {"loss": "log"}, {"delta": -1}, {"l1_ratio": 2}, {"n_jobs": 0}, {"tol": 0}],
)
def test_bad_parameters_are_named(option):
    with pytest.raises(ValueError, match=f"'{next(iter(option))}' parameter"):
        LinearSVM(**option).fit(X, Y)


def test_nan_at_prediction_is_refused_even_where_its_weight_is_zero():
    model = LinearSVM(1e-4, penalty="l1").fit(X, Y)
    assert not model.coef_.any()
    for data in spoiled(np.nan), spoiled(np.nan)[7:8], spoiled(np.nan, sparse.csr_array):
        with pytest.raises(ValueError, match="NaN"):
            model.predict(data)


def test_a_class_of_no_weight_is_left_out():
    assert LinearSVM().fit(X, Y, Y != 1).classes_.tolist() == [0, 2]


@pytest.mark.parametrize("solver", ["newton", "coordinate"])
def test_a_warm_start_reaches_the_new_optimum(solver):
    model = LinearSVM(solver=solver, warm_start=True).fit(X, Y)
    cold_steps = model.n_iter_
    assert model.fit(X, Y).n_iter_ <= max(1, cold_steps // 2)
    for change, data in (
        ({"C": 0.01}, X),
        ({"multi_class": "crammer_singer"}, X[::-1]),
        ({"penalty": "l1"}, X[:, :3]),
    ):
        model.set_params(**change).fit(data, Y)
        cold = LinearSVM(**{**model.get_params(), "warm_start": False}).fit(data, Y)
        assert model.objective_ == pytest.approx(cold.objective_, rel=1e-4)


def test_max_time_ends_the_fit():
    with pytest.warns(ConvergenceWarning, match="time limit"):
        assert LinearSVM(max_time=1e-9).fit(X, Y).report_.status == "time"


def test_verbose_shows_the_gap_closing(capsys):
    model = LinearSVM(verbose=True).fit(*blobs(1, 300, 10, 5, spread=3.0))
    gaps = [record.gap for record in model.report_.history]
    out, err = capsys.readouterr()
    assert gaps == sorted(gaps, reverse=True)
    assert not out
    assert err.count("interior") == len(gaps) > 2


def test_ctrl_c_leaves_no_thread_and_the_next_fit_works(monkeypatch):
    monkeypatch.setattr(progress, "print_record", lambda *_: _thread.interrupt_main())
    model = LinearSVM(100, multi_class="ovr", solver="coordinate", n_jobs=2, verbose=True)
    blas = threadpool_info()
    with pytest.raises(KeyboardInterrupt):
        model.fit(*blobs(2, 3000, 60, 4, spread=9.0))
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("hingeline")]
    assert threadpool_info() == blas
    assert model.set_params(solver="auto", verbose=False).fit(X, Y).converged_


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="no interval timer here")
def test_a_signal_during_a_sweep_raises_and_does_not_crash():
    run_python(
        "import signal; from hingeline import LinearSVM; from tests.oracle import blobs\n"
        "signal.signal(signal.SIGALRM, signal.default_int_handler)\n"
        "for n_classes in 2, 3:\n"
        "    data = blobs(0, 20_000, 30, n_classes, spread=9.0)\n"
        "    LinearSVM(1e-5, solver='coordinate').fit(*data)\n"
        "    signal.setitimer(signal.ITIMER_REAL, 0.2)\n"
        "    try: LinearSVM(1e3, solver='coordinate').fit(*data)\n"
        "    except KeyboardInterrupt: continue\n"
        "    raise SystemExit('the fit was not interrupted')"
    )


def test_a_surrounding_thread_limit_is_respected():
    with threadpool_limits(1), team(None) as threads:
        assert threads.size == 1


def weights_of_a_fit(_=None):
    return LinearSVM(n_jobs=2).fit(*blobs(3, 20_000, 30, 3, spread=4.0)).coef_


def test_concurrent_fits_give_the_same_bits():
    with ThreadPoolExecutor(3) as pool:
        assert all(
            np.array_equal(coef, weights_of_a_fit()) for coef in [*pool.map(weights_of_a_fit, range(3))]
        )


@pytest.mark.skipif(not hasattr(os, "fork"), reason="no fork here")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_fit_after_a_fork():
    expected = weights_of_a_fit()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert np.array_equal(pool.apply_async(weights_of_a_fit).get(timeout=120), expected)


def run_python(program):
    subprocess.run([sys.executable, "-c", program], check=True)


def test_a_later_process_compiles_nothing():
    LinearSVM().fit([[0.0], [1.0]], [0, 1])
    run_python(
        "import sys, hingeline; assert 'numba' not in sys.modules\n"
        "from numba.core import event\n"
        "with event.install_recorder('numba:compile') as compiles:\n"
        "    hingeline.LinearSVM().fit([[0.0], [1.0]], [0, 1])\n"
        "assert not compiles.buffer"
    )
