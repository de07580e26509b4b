"""The peers, each set to minimise our objective."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import joblib
import numpy as np
import rehline
import snapml
from cyanure.estimators import Classifier as CyanureClassifier
from liblinear import liblinearutil
from scipy import optimize, sparse
from sklearn.svm import SVC, LinearSVC
from sklearn.utils import check_array

from benchmarks.race.cells import Task

CORES = joblib.cpu_count()
UNLIMITED = 1_000_000  # iterations: only the tolerance and the clock stop a peer

# Gives the coefficients and intercepts in our layout. It is called after the clock has stopped.
Model = Callable[[], tuple[np.ndarray, Any]]


class Peer(NamedTuple):
    name: str
    fit: Callable[[Task, float], Model]
    first_tolerance: float | None  # None: an exact method
    wants_csr: bool = False  # dense input is converted before the clock starts


def _liblinear(solver: int, threads: int, task: Task, tolerance: float) -> Model:
    flags = f"-q -s {solver} -c {task.options['C']} -e {tolerance}" + f" -m {threads}" * (threads > 1)
    model = liblinearutil.train(task.y, task.X, flags)
    return partial(_liblinear_weights, model)


def _liblinear_weights(model: Any) -> tuple[np.ndarray, float]:
    labels = model.get_labels()  # in order of first appearance; of two, the first is positive
    if len(labels) == 2:
        return np.ctypeslib.as_array(model.w, (model.nr_feature,)) * np.sign(labels[0] - labels[1]), 0.0
    return np.ctypeslib.as_array(model.w, (model.nr_feature, len(labels))).T[np.argsort(labels)], 0.0


def _scikit_learn(dual: bool, task: Task, tolerance: float) -> Model:
    options = {key: task.options[key] for key in ("C", "loss", "fit_intercept")}
    model = LinearSVC(**options, dual=dual, tol=tolerance, max_iter=UNLIMITED)
    model.fit(task.X, task.y, task.weights)
    return lambda: (model.coef_, 0.0)


def _snap_ml(threads: int, task: Task, tolerance: float) -> Model:
    loss, C = task.options["loss"], task.options["C"]
    model = snapml.SupportVectorMachine(loss, UNLIMITED, regularizer=1 / C, n_jobs=threads, tol=tolerance)
    model.fit(_by_rows(task.X), task.y)
    return lambda: (model.coef_, 0.0)


def _rehline(task: Task, tolerance: float) -> Model:
    options = task.options
    estimator = rehline.plq_Ridge_Classifier
    if options["penalty"] == "elasticnet":
        estimator = partial(rehline.plq_ElasticNet_Classifier, l1_ratio=options["l1_ratio"])
    loss = {"name": options["loss"].replace("_", " ")}
    model = estimator(
        loss, C=options["C"], fit_intercept=False, tol=tolerance, max_iter=UNLIMITED, n_jobs=CORES
    )
    model.fit(task.X, task.y, task.weights)
    return lambda: (model.coef_, 0.0)


def _cyanure(solver: str, task: Task, tolerance: float) -> Model:
    """Cyanure minimises mean(h^2 / 2) + its penalty: our objective over 2 n C."""
    penalty, share = task.options["penalty"], task.options["l1_ratio"]
    strengths = np.array([share, 1 - share] if penalty == "elasticnet" else [1, 0])
    first, second = strengths / (2 * len(task.y) * task.options["C"])
    model = CyanureClassifier(
        loss="sqhinge",
        solver=solver,
        duality_gap_interval=2,  # with the default of 5 it stops later
        penalty=penalty,
        lambda_1=first,
        lambda_2=second,
        fit_intercept=False,
        tol=tolerance,
        max_iter=10_000,  # it allocates a log of this length for each class
        n_threads=CORES,
        verbose=False,
        safe=False,
    )
    model.fit(_by_rows(task.X), task.y)
    return lambda: (model.coef_.T, 0.0)


def _svc(task: Task, tolerance: float) -> Model:
    model = SVC(kernel="linear", C=task.options["C"], tol=tolerance, cache_size=2000).fit(task.X, task.y)
    return lambda: (sparse.csr_matrix(model.coef_).toarray(), model.intercept_)


def _highs_primal(task: Task, _: float) -> Model:
    """L1 hinge as its textbook linear programme, in w+, w-, b+, b- and the slacks."""
    (rows, columns), signed = task.X.shape, _signed_rows(task)
    penalised = np.append(np.ones(columns), 0)
    cost = np.concatenate([penalised, penalised, np.full(rows, task.options["C"])])
    margins = sparse.hstack([signed, -signed, sparse.eye(rows)])
    solution = optimize.linprog(cost, -margins, -np.ones(rows)).x
    weights = solution[: columns + 1] - solution[columns + 1 : 2 * columns + 2]
    return lambda: (weights[:-1], weights[-1])


def _highs_dual(task: Task, _: float) -> Model:
    """The dual programme has two constraints a feature, not one a row, and so solves much faster."""
    (rows, columns), signed = task.X.shape, _signed_rows(task).T
    limits = np.tile(np.append(np.ones(columns), 0), 2)
    box = (0, task.options["C"])
    solution = optimize.linprog(-np.ones(rows), sparse.vstack([signed, -signed]), limits, bounds=box)
    upper, lower = np.split(solution.ineqlin.marginals, 2)
    return lambda: ((lower - upper)[:-1], (lower - upper)[-1])


def _signed_rows(task: Task) -> Any:
    return sparse.diags(2.0 * task.y - 1) @ sparse.hstack([task.X, np.ones((len(task.y), 1))])


def _by_rows(X: Any) -> Any:
    """What a peer's user has to do first with a data frame, integers or CSC."""
    return check_array(X, accept_sparse="csr", dtype=[np.float64, np.float32], ensure_all_finite=False)


def _liblinear_peers(name: str, solver: int, first_tolerance: float) -> list[Peer]:
    """On small rows its threads cost more than they bring, so it runs both ways."""
    return [
        Peer(name, partial(_liblinear, solver, CORES), first_tolerance, wants_csr=True),
        Peer(f"{name}, 1 thread", partial(_liblinear, solver, 1), first_tolerance, wants_csr=True),
    ]


def peers_for(task: Task) -> list[Peer]:
    """Every peer that solves this problem, those that most often win first."""
    options = task.options
    squared = options["loss"] == "squared_hinge"
    cyanure = [Peer("Cyanure", partial(_cyanure, "auto"), 1.0)] * squared
    if squared and not sparse.issparse(task.X):
        cyanure.insert(0, Peer("Cyanure quasi-Newton", partial(_cyanure, "qning-ista"), 1.0))
    rehline_peer = Peer("ReHLine", _rehline, 0.3 if squared else 0.1)
    if options["C"] == np.inf:
        return [Peer("scikit-learn SVC", _svc, 1e-4)]
    if options["multi_class"] == "crammer_singer":
        return [Peer("LIBLINEAR Crammer-Singer", partial(_liblinear, 4, 1), 0.01, wants_csr=True)]
    if options["penalty"] == "l1" and not squared:
        return [
            Peer("HiGHS, dual LP", _highs_dual, None, wants_csr=True),
            Peer("HiGHS, primal LP", _highs_primal, None, wants_csr=True),
        ]
    if options["penalty"] == "l1":
        return [*_liblinear_peers("LIBLINEAR L1", 5, 0.1), *cyanure]
    if options["penalty"] == "elasticnet":
        return [*cyanure, rehline_peer]
    dual_tolerance = 1.0 if squared else 0.1
    dual = Peer("scikit-learn dual", partial(_scikit_learn, True), dual_tolerance)
    primal = [Peer("scikit-learn primal", partial(_scikit_learn, False), 0.1)] * squared
    if task.weights is not None:  # the others take no row weights
        return [*primal, dual, rehline_peer]
    return [
        *_liblinear_peers("LIBLINEAR primal", 2, 0.1) * squared,
        *_liblinear_peers("LIBLINEAR dual", 1 if squared else 3, dual_tolerance),
        dual,
        rehline_peer,
        Peer("Snap ML", partial(_snap_ml, CORES), 0.03),
        *primal,
        *cyanure,
    ]


def compile_bindings() -> None:
    """LIBLINEAR's binding compiles on first use. Done here, every forked child inherits the result."""
    for dtype in (np.float32, np.float64, np.uint8):
        liblinearutil.problem(np.arange(2), sparse.csr_matrix(np.eye(2, dtype=dtype)))
