import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.utils.estimator_checks import parametrize_with_checks

import hingeline
from benchmarks.objective import objective
from hingeline import LinearSVM, MiniBatchSVM
from hingeline.losses import hinge_loss, hinge_loss_grad
from hingeline.solvers.minibatch import noise, trainer
from hingeline.solvers.minibatch.gradient import to_slopes

both_storages = pytest.mark.parametrize("stored", [np.asarray, sparse.csr_array])


def table(classes=3, rows=200, seed=0):
    """Overlapping classes. Columns differ in scale and mean; one is mostly zero and one says nothing."""
    rng = np.random.default_rng(seed)
    y = np.arange(rows) % classes
    X = rng.normal(size=(rows, 6)) + rng.normal(size=(classes, 6))[y] * [1, 1, 1, 1, 1, 0]
    X[:, 3] *= rng.random(rows) < 0.1
    return X * [1, 3, 0.5, 1, 1, 1] + [0, 5, 0, 0, -2, 0], y


def words(classes=3, rows=300):
    """Rows so short that a batch touches few columns, apart from the first, which every row has."""
    rng = np.random.default_rng(0)
    y = np.arange(rows) % classes
    X = np.zeros((rows, 150))
    X[:, 0] = 4 + y + rng.normal(size=rows)
    for _ in range(3):
        X[np.arange(rows), 1 + (rng.integers(70, size=rows) + 35 * y) % 149] = rng.uniform(0.5, 1.5, rows)
    return sparse.csr_array(X), y


def assert_same_model(first, second):
    assert_array_equal(first.coef_, second.coef_)
    assert_array_equal(first.intercept_, second.intercept_)


def copies_are_not_weights(_):
    reason = "A repeated row is visited in several batches, and a weighted row in one."
    return {f"check_sample_weight_equivalence_on_{kind}_data": reason for kind in ("dense", "sparse")}


@parametrize_with_checks([MiniBatchSVM(max_iter=10)], expected_failed_checks=copies_are_not_weights)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
@pytest.mark.parametrize("form", ["weston_watkins", "crammer_singer", "ovr", "two_classes"])
def test_the_kernel_follows_the_loss_formulas(loss, form):
    rng = np.random.default_rng(0)
    K, multi_class = (2, "ovr") if form == "two_classes" else (4, form)
    model = MiniBatchSVM(loss=loss, multi_class=multi_class, delta=0.7, max_iter=1).fit(*table(K))
    lines = rng.normal(size=(21, len(model.coef_)))
    y, weights = rng.integers(K, size=20, dtype=np.int32), rng.uniform(0, 2, 20)
    options = {"delta": 0.7, "squared": loss != "hinge", "multi_class": multi_class, "reduction": "sum"}
    scores = lines[:20].squeeze().copy()
    batch = to_slopes(lines, np.arange(20), y, weights, 0.0, model._method)
    assert_allclose(batch.loss, hinge_loss(scores, y, sample_weight=weights, **options))
    assert_allclose(lines[:20].squeeze(), hinge_loss_grad(scores, y, sample_weight=weights, **options))


@pytest.mark.parametrize("data", [table, words])
@pytest.mark.parametrize(
    ("classes", "options"),
    [
        (2, {}),
        (2, {"loss": "squared_hinge", "penalty": "l1"}),
        (2, {"fit_intercept": False, "delta": 5.0}),
        (3, {}),
        (3, {"multi_class": "crammer_singer", "penalty": "elasticnet"}),
        (3, {"multi_class": "ovr", "loss": "squared_hinge"}),
        (3, {"max_norm": 0.3}),
    ],
)
def test_comes_within_two_percent_of_the_optimum(data, classes, options):
    X, y = data(classes)
    weights = np.random.default_rng(0).integers(4, size=len(y)) * 100.0
    C = 1 / (0.01 * weights.sum())
    model = MiniBatchSVM(0.01, max_iter=400, batch_size=16, **options).fit(X, y, weights)
    exact = LinearSVM(C, **options).fit(sparse.csr_array(X).toarray(), y, weights)
    reached = objective(X, y, model.coef_, model.intercept_, weights, C=C, **options)
    assert 0.999 < reached / exact.objective_ < 1.02


def test_dense_and_sparse_storage_give_one_model():
    X, y = table()
    dense = MiniBatchSVM(max_iter=3).fit(X, y)
    coo = sparse.coo_array(X)
    counts = np.bincount(coo.row, minlength=len(y))
    twice = (np.repeat(coo.data / 2, 2), np.repeat(coo.col, 2), np.r_[0, 2 * counts.cumsum()])
    for stored in (coo, sparse.csr_array(twice, shape=X.shape)):
        assert_allclose(MiniBatchSVM(max_iter=3).fit(stored, y).coef_, dense.coef_, atol=1e-9)


@pytest.mark.parametrize("data", [table, words])
def test_a_far_column_costs_nothing(data):
    X, y = data()
    far = sparse.csr_array(X).toarray()
    far[:, 0 if data is words else 1] += 1e6
    far = sparse.csr_array(far) if data is words else far
    near_scores = MiniBatchSVM(0.01, max_iter=100).fit(X, y).decision_function(X)
    assert_allclose(
        MiniBatchSVM(0.01, max_iter=100).fit(far, y).decision_function(far), near_scores, atol=0.2
    )


@pytest.mark.parametrize("scale", [1e-30, 1, 1e30])
@pytest.mark.parametrize("batch_size", [1, 32, 10**12])
@pytest.mark.parametrize("data", [table, words])
def test_default_steps_suit_any_scale_and_batch_size(data, batch_size, scale):
    X, y = data()
    model = MiniBatchSVM(0, loss="squared_hinge", batch_size=batch_size, max_iter=60).fit(X * scale, y)
    assert model.score(X * scale, y) > 0.8


def test_rows_without_weight_are_absent():
    X, y = table()
    weights = np.arange(len(y)) < 150
    assert_same_model(MiniBatchSVM().fit(X, y, weights), MiniBatchSVM().fit(X[:150], y[:150]))


def test_l1_gives_exact_zeros():
    X, y = table(2, rows=1000)
    exact = LinearSVM(1 / (0.05 * 1000), penalty="l1").fit(X, y)
    assert 0 < np.count_nonzero(exact.coef_) < 5
    assert_array_equal(MiniBatchSVM(0.05, penalty="l1").fit(X, y).coef_ == 0, exact.coef_ == 0)


@both_storages
@pytest.mark.parametrize("batch_norm", [False, True])
def test_the_norm_bound_holds_after_every_batch(stored, batch_norm):
    X, y = table()
    model = MiniBatchSVM(max_norm=0.2, batch_norm=batch_norm)
    for start in range(0, 200, 10):
        model.partial_fit(stored(X[start : start + 10]), y[start : start + 10], classes=[0, 1, 2])
        norms = np.linalg.norm(model.coef_ * (model.scale_ if batch_norm else 1), axis=1)
        assert norms.max() <= 0.2 * (1 + 1e-12)
    assert norms.max() > 0.18


@both_storages
@pytest.mark.parametrize("zero", [None, np.array([0.0, 5.0, 1.0])])
def test_dropout_is_unbiased(stored, zero):
    row = np.array([1.0, -2.0, 3.0])
    rows = stored(np.tile(row, (40_000, 1)))
    noise.drop_out(rows, 0.3, zero, np.random.default_rng(0))
    rows = sparse.csr_array(rows).toarray()
    assert_allclose(rows.mean(axis=0), row, atol=0.06)
    assert_allclose((rows == (0 if zero is None else zero)).mean(axis=0), 0.3, atol=0.01)


@both_storages
def test_dropout_acts_in_training_only(stored):
    X, y = table()
    given = stored(X.copy())
    model = MiniBatchSVM(dropout=0.5).fit(given, y)
    assert_allclose(model.decision_function(given), X @ model.coef_.T + model.intercept_)
    assert np.linalg.norm(model.coef_) < 0.7 * np.linalg.norm(MiniBatchSVM().fit(given, y).coef_)


def test_batch_norm_uses_each_batch_s_statistics():
    rng = np.random.default_rng(0)
    batches, mean, variance = rng.normal(5, 3, (2, 10, 3)), np.array([4.0, 5, 6]), np.array([1.0, 4, 9])
    result = batches.copy()
    method = MiniBatchSVM(max_iter=1).fit(*table())._method
    noise.normalise(result, np.ones((2, 10)), mean, variance, method)
    running = mean + np.sqrt(variance) * np.resize([1, -1], (int(method.tuning.running_rows), 1))
    for batch, normalised in zip(batches, result, strict=True):
        pooled = np.vstack([batch, running])
        assert_allclose((normalised - mean) / np.sqrt(variance), (batch - pooled.mean(0)) / pooled.std(0))


@both_storages
def test_folded_batch_norm_equals_the_unfolded_scores(stored):
    """The unfolded model is the one that the same steps find on columns that are already normalised."""
    X, y = table()
    X = np.column_stack([X[:, [1, 4]] * [1e4, 1e-3], np.full(len(y), 7.0)])
    folded = MiniBatchSVM(0.01, batch_norm=True, max_iter=5).fit(stored(X), y)
    assert_allclose(folded.mean_, X.mean(axis=0))
    assert_allclose(folded.scale_, [*X.std(axis=0)[:2], 1])
    Z = (X - folded.mean_) / folded.scale_ + [0, 0, 7]
    unfolded = MiniBatchSVM(0.01, batch_norm=True, max_iter=5).fit(stored(Z), y)
    assert_allclose(folded.coef_ * folded.scale_, unfolded.coef_, atol=1e-9)
    assert_allclose(folded.decision_function(X), unfolded.decision_function(Z), atol=1e-9)


def test_batch_norm_on_sparse_rows_penalises_standardised_weights():
    X, y = words()
    model = MiniBatchSVM(0.1, batch_norm=True, max_iter=300).fit(X, y)
    exact = LinearSVM(1 / (0.1 * len(y)), standardize=True).fit(X.toarray(), y)
    reached = hinge_loss(model.decision_function(X), y) + 0.05 * np.sum((model.coef_ * model.scale_) ** 2)
    assert 0.999 < reached / (0.1 * exact.objective_) < 1.02


@pytest.mark.parametrize("batch_norm", [False, True])
@pytest.mark.parametrize("size", [1, 7])
@pytest.mark.parametrize("data", [table, words])
def test_a_stream_learns_and_keeps_exact_statistics(data, size, batch_norm):
    X, y = data(rows=350)
    model = MiniBatchSVM(batch_norm=batch_norm)
    for start in range(0, len(y), size):
        model.partial_fit(X[start : start + size], y[start : start + size], classes=[0, 1, 2])
    assert model.score(X, y) > 0.75
    if batch_norm:
        deviation = sparse.csr_array(X).toarray().std(axis=0)
        assert_allclose(model.scale_, np.where(deviation > 0, deviation, 1))


def test_partial_fit_on_awkward_batches():
    X, y = table(2, rows=40)
    y = np.array(["A", "B"])[y]
    model, witness = (MiniBatchSVM().partial_fit(X, y, classes=["A", "B"]) for _ in range(2))
    model.partial_fit(X + 100, y, sample_weight=np.zeros(40))
    spoilt = X.copy()
    spoilt[-1, 0] = np.nan
    for batch, message in [
        ((X, np.where(y == "B", "C", y)), r"holds \['C'\]"),
        ((X, y, ["A", "B", "C"]), "differs"),
        ((spoilt, y), "NaN"),
        ((X * 1e200, y), "Rescale"),
        ((X[:, :2], y), "2 features"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.partial_fit(*batch)
    assert_same_model(model, witness)
    before = model.coef_
    assert_same_model(*(each.partial_fit(X[y == "A"], y[y == "A"]) for each in (model, witness)))
    assert not np.array_equal(model.coef_, before)


def test_a_refused_first_batch_leaves_no_model():
    model = MiniBatchSVM()
    for classes, message in [(None, "first call"), ([0], "two classes"), ([0, 1], r"holds \[2\]")]:
        with pytest.raises(ValueError, match=message):
            model.partial_fit(*table(), classes=classes)
    assert not hasattr(model, "coef_")
    assert not model.partial_fit(*table(), classes={0, 1, 2}, sample_weight=np.zeros(200)).coef_.any()
    with pytest.raises(ValueError, match="dropout"):
        model.set_params(dropout=1.0).partial_fit(*table())


def test_balanced_weights_in_a_stream():
    X, y = table(rows=100)
    y = (y == 0).astype(int)
    balanced = MiniBatchSVM(class_weight="balanced").partial_fit(X, y, classes=[0, 1])
    assert_same_model(balanced, MiniBatchSVM().partial_fit(X, y, [0, 1], 50 / np.bincount(y)[y]))


def test_training_goes_on_after_saving_or_looking(tmp_path):
    X, y = words()
    options = {"penalty": "elasticnet", "dropout": 0.1, "batch_norm": True, "class_weight": "balanced"}
    model, untouched = (MiniBatchSVM(**options).partial_fit(X[:90], y[:90], [0, 1, 2]) for _ in range(2))
    model.save(tmp_path / "model")
    untouched.partial_fit(X[90:], y[90:])
    for resumed in (hingeline.load(tmp_path / "model"), pickle.loads(pickle.dumps(model)), model):
        assert_same_model(resumed.partial_fit(X[90:], y[90:]), untouched)


def test_a_stream_goes_on_after_ctrl_c(monkeypatch):
    X, y = table()
    model = MiniBatchSVM(batch_norm=True).partial_fit(X[:50], y[:50], [0, 1, 2])

    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(trainer, "descend", interrupt)
        with pytest.raises(KeyboardInterrupt):
            model.partial_fit(X[50:100], y[50:100])
    assert_allclose(model.partial_fit(X[100:], y[100:]).scale_, X.std(axis=0))


@pytest.mark.parametrize("seed", range(60))
def test_odd_streams_stay_finite_and_within_the_bound(seed):
    rng = np.random.default_rng(seed)

    def one_of(*values):
        return values[rng.integers(len(values))]

    model = MiniBatchSVM(
        one_of(0, 1e-4, 1e3),
        loss=one_of("hinge", "squared_hinge"),
        multi_class=one_of("weston_watkins", "crammer_singer", "ovr"),
        penalty=one_of("l2", "l1", "elasticnet"),
        delta=one_of(1e-3, 1, 1e3),
        max_norm=one_of(None, 1e-3, 10),
        fit_intercept=one_of(True, False),
        dropout=one_of(0, 0.9),
        batch_norm=one_of(True, False),
        batch_size=one_of(1, 5, 100),
    )
    d, K, density = one_of(1, 7, 200), one_of(2, 5), one_of(0, 0.02, 1)
    scales, shifts = 10.0 ** rng.integers(-6, 10, d), one_of(0, 1e9) * (rng.random(d) < 0.2)
    for rows in rng.integers(1, 40, 6):
        X = rng.normal(size=(rows, d)) * scales * (rng.random((rows, d)) < density) + shifts
        weights = rng.integers(3, size=rows) * 10.0 ** rng.integers(-4, 5, rows)
        model.partial_fit(
            one_of(np.asarray, sparse.csr_array)(X), rng.integers(K, size=rows), range(K), weights
        )
    assert np.isfinite(model.decision_function(X)).all()
    norms = np.linalg.norm(model.coef_ * (model.scale_ if model.batch_norm else 1), axis=1)
    assert norms.max() <= (model.max_norm or np.inf) * (1 + 1e-12)


@pytest.mark.parametrize("batch_norm", [False, True])
@pytest.mark.parametrize("kind", ["clock", "close_start"])
def test_a_stream_survives_a_column_that_spreads_out(kind, batch_norm):
    X, y = table(2, rows=6000)
    extra = 1.7e9 + 60 * np.arange(6000.0) if kind == "clock" else np.random.default_rng(0).normal(size=6000)
    if kind == "close_start":
        extra[:8] = 1 + 1e-5 * extra[:8]
    accuracies = []
    for rows in (X, np.c_[X, extra]):
        model = MiniBatchSVM(0, batch_norm=batch_norm)
        for start in range(0, 5600, 8):
            model.partial_fit(rows[start : start + 8], y[start : start + 8], classes=[0, 1])
        accuracies.append(model.score(rows[5600:], y[5600:]))
    assert accuracies[1] > accuracies[0] - 0.02


def test_an_outlier_does_not_wipe_out_a_stream_s_model():
    X, y = table(2, rows=2000)
    model = MiniBatchSVM().partial_fit(X, y, classes=[0, 1])
    before = model.score(X, y)
    assert model.partial_fit(X[:1] * [1e3, 1, 1, 1, 1e3, 1], y[:1]).score(X, y) > before - 0.02


def test_the_state_of_hashed_features_is_small(tmp_path):
    X, y = words()
    hashed = sparse.csr_array((X.data, X.indices * 1000, X.indptr), shape=(len(y), 2**18))
    model = MiniBatchSVM(penalty="elasticnet").partial_fit(hashed[:90], y[:90], [0, 1, 2])
    assert len(pickle.dumps(model)) < 50_000
    model.save(tmp_path / "model")
    assert (tmp_path / "model").stat().st_size < 50_000
    loaded = hingeline.load(tmp_path / "model")
    loaded.save(tmp_path / "again")
    copies = pickle.loads(pickle.dumps(hingeline.load(tmp_path / "again"))), pickle.loads(pickle.dumps(model))
    model.partial_fit(hashed[90:], y[90:])
    for resumed in (loaded.sparsify(), *copies):
        assert_same_model(resumed.partial_fit(hashed[90:], y[90:]), model)


@pytest.mark.parametrize("fit_intercept", [False, True])
@pytest.mark.parametrize("seed", range(8))
def test_running_statistics_equal_those_of_all_rows(seed, fit_intercept):
    rng = np.random.default_rng(seed)
    X = rng.lognormal(sigma=rng.uniform(0, 4, 40), size=(200, 40)) * rng.choice([-1, 1], 40)
    X = (X + 1e6 * (rng.random(40) < 0.3)) * (rng.random((200, 40)) < rng.choice([0.02, 0.13, 0.9, 1], 40))
    weights, model = rng.uniform(0.1, 9, 200), MiniBatchSVM(batch_norm=True, fit_intercept=fit_intercept)
    for rows in np.split(np.arange(200), np.sort(rng.choice(np.arange(1, 200), 30, replace=False))):
        model.partial_fit(sparse.csr_array(X[rows]), rows % 2, [0, 1], weights[rows])
    mean = np.average(X, 0, weights)
    deviation = np.sqrt(np.average((X - mean) ** 2, 0, weights))
    assert_allclose(model.mean_, mean, rtol=1e-9)
    assert_allclose(model.scale_, np.where(deviation > 0, deviation, 1), rtol=1e-6)


def test_a_rare_column_s_weight_shrinks_when_its_values_grow():
    X, y = words(2)
    X, model = X.toarray(), MiniBatchSVM(0)
    X[:, 149] = 0
    X[::50, 149] = 1e-6
    model.partial_fit(sparse.csr_array(X), 1 - y * (np.arange(300) % 50 > 0), [0, 1])
    X[::50, 149] = 1
    assert abs(model.partial_fit(sparse.csr_array(X), y).coef_[0, 149]) < 100
